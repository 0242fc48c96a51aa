#pragma once

#include <algorithm>

#include "gpu/ops/spectrum/framing.h"

namespace gpulane {

// The segments of signals, along a new last axis. Spectra that do not fit fast memory begin with
// it. Operands: the signals, and perhaps a window by which each segment is multiplied.
struct Frames {
  Framing framing;
  std::optional<Excerpt> excerpt;

  static constexpr TypeSet kTypes = TypeSet{TypeKind::kFloat} | kComplexNumbers;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;
};

// Finding a segment takes longer than copying a sample, so an index stands for several of those.
// They lie `lanes` apart.
template <typename T>
struct CopySamples {
  static constexpr int kCount = 4;

  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    int64_t number = first + index;
    const int64_t lane = lanes.Split(number);
    int count = 0;
    const SegmentFinder::Segment found = finder.At(number, count);
    const auto sample = [&](int i) { return std::min(lane + i * lanes.value(), segment - 1); };
    T values[kCount];
    if (finder.Inside(found, segment)) {
      GPULANE_UNROLL
      for (int i = 0; i < kCount; ++i)
        values[i] = input[finder.First(found) + sample(i) * finder.stride()];
    } else {
      GPULANE_UNROLL
      for (int i = 0; i < kCount; ++i) values[i] = finder.Sample(input, found, sample(i));
    }
    GPULANE_UNROLL
    for (int i = 0; i < kCount && window != nullptr; ++i)
      values[i] = Times(values[i], window[sample(i)]);
    GPULANE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      if (lane + i * lanes.value() < segment) output[number * segment + sample(i)] = values[i];
    }
  }

  GPULANE_HOST_DEVICE static T Times(T value, RealOf<T> weight) {
    if constexpr (kIsComplex<T>) {
      return {value.real * weight, value.imaginary * weight};
    } else {
      return value * weight;
    }
  }

  SegmentFinder finder;
  int64_t segment;
  Divisor lanes;
  int64_t first;
  const T* input;
  const RealOf<T>* window;
  T* output;
};

// Frames::Run() for either device.
template <typename Context>
absl::Status CopyFrames(const Context& context, const Frames& op, const KernelArgs& args) {
  const View& input = args.operands[0];
  const SegmentFinder finder(op.framing, input.spec, op.excerpt);
  const Range numbers = finder.NumbersIn(args.part);
  const int64_t segment = op.framing.segment;
  return Dispatch<Frames::kTypes>(input.spec.dtype, [&]<typename T>() {
    const int64_t lanes = CeilDiv(segment, CopySamples<T>::kCount);
    const auto* const window =
        args.operands.size() > 1 ? args.operands[1].as<RealOf<T>>() : nullptr;
    return ForEachIndex(context, numbers.size() * lanes,
                        CopySamples<T>{finder, segment, Divisor(lanes), numbers.begin * lanes,
                                       input.as<T>(), window, args.results[0].as<T>()});
  });
}

}  // namespace gpulane
