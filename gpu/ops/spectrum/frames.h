#pragma once

#include "gpu/ops/spectrum/framing.h"

namespace gpulane {

// The segments of signals, along a new last axis. Spectra that do not fit fast memory begin with
// it.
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

template <typename T>
struct CopySample {
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    int64_t number = first + index;
    const int64_t sample = segment.Split(number);
    int count = 0;
    const SegmentFinder::Segment found = finder.At(number, count);
    output[first + index] = finder.Inside(found, segment.value())
                                ? input[finder.First(found) + sample * finder.stride()]
                                : finder.Sample(input, found, sample);
  }

  SegmentFinder finder;
  Divisor segment;
  int64_t first;
  const T* input;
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
    return ForEachIndex(context, numbers.size() * segment,
                        CopySample<T>{finder, Divisor(segment), numbers.begin * segment,
                                      input.as<T>(), args.results[0].as<T>()});
  });
}

}  // namespace gpulane
