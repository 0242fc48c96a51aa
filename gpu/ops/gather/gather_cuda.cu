#include "gpu/array/divisor.h"
#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/gather/rules.h"

namespace gpulane {
namespace {

// Finds the input's element for each of the result's.
template <typename Bits, typename Rule>
class Picker {
 public:
  using Element = Bits;

  // The result has `picks` positions along the axis, and is not empty.
  Picker(const View& input, std::optional<int> axis, int64_t picks, Rule rule, int32_t* failed)
      : input_(input.as<Bits>()),
        layout_(LayoutAround(input.spec, axis)),
        inner_(layout_.inner),
        picks_(picks),
        rule_(rule),
        failed_(failed) {}

  // Where the result's element `index` comes from; negative if from nowhere.
  __device__ int64_t Source(int64_t index) const {
    if (layout_.lines() == 1) return rule_(index, layout_.length);
    const int64_t inner = layout_.inner == 1 ? 0 : inner_.Split(index);
    const int64_t position = rule_(picks_.Split(index), layout_.length);
    return position < 0 ? -1 : (index * layout_.length + position) * layout_.inner + inner;
  }

  __device__ Bits Read(int64_t source) const { return source < 0 ? 0 : input_[source]; }

  int32_t* failed() const { return failed_; }

 private:
  const Bits* input_;
  AxisLayout layout_;
  Divisor inner_;
  Divisor picks_;
  Rule rule_;
  int32_t* failed_;
};

// These call visit() with the Picker of one launch, unless the result is empty.
template <typename Visitor>
absl::Status DispatchPicker(const Reverse& op, const KernelArgs& args, Visitor visit) {
  const View& input = args.operands[0];
  return DispatchBits(input.spec.dtype, [&]<typename Bits>() {
    return visit(Picker<Bits, FromTheEnd>(input, op.axis, LayoutAround(input.spec, op.axis).length,
                                          {}, nullptr));
  });
}

template <typename Visitor>
absl::Status DispatchPicker(const Gather& op, const KernelArgs& args, Visitor visit) {
  if (args.results[0].spec.count() == 0) return absl::OkStatus();
  const View& input = args.operands[0];
  const View& indices = args.operands[1];
  return DispatchBits(input.spec.dtype, [&]<typename Bits>() {
    return DispatchIndex(indices.spec.dtype, [&]<typename Index>() {
      return visit(Picker<Bits, ByIndex<Index>>(input, op.axis, indices.spec.count(),
                                                {indices.as<Index>()},
                                                args.results[1].as<int32_t>()));
    });
  });
}

constexpr int kThreads = 256;
constexpr int kItems = 4;

// A thread takes kItems elements a block apart. It finds them all, then reads them all, so that
// each round of loads is in flight together.
template <typename Picker, typename Bits>
__global__ void __launch_bounds__(kThreads)
    PickKernel(Picker picker, int64_t count, Bits* result, int32_t* failed) {
  const int64_t first = int64_t{blockIdx.x} * kThreads * kItems + threadIdx.x;
  int64_t sources[kItems];
  Bits values[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) sources[i] = picker.Source(min(first + i * kThreads, count - 1));
#pragma unroll
  for (int i = 0; i < kItems; ++i) values[i] = picker.Read(sources[i]);
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    if (sources[i] < 0) *failed = 1;
    if (first + i * kThreads < count) result[first + i * kThreads] = values[i];
  }
}

template <typename Op>
absl::Status Pick(const CudaContext& cuda, const Op& op, const KernelArgs& args) {
  return DispatchPicker(op, args, [&]<typename Picker>(const Picker& picker) {
    using Bits = Picker::Element;
    const int64_t count = args.results[0].spec.count();
    return Launch(cuda, {CeilDiv(count, kThreads * kItems), dim3(kThreads)},
                  PickKernel<Picker, Bits>, picker, count, args.results[0].as<Bits>(),
                  picker.failed());
  });
}

}  // namespace

absl::StatusOr<Method> Gather::Choose(const CudaContext&, Operands) const {
  return Method{"pick", Cost::Passes(1)};
}

absl::StatusOr<Method> Reverse::Choose(const CudaContext&, Operands) const {
  return Method{"pick", Cost::Passes(1)};
}

absl::Status Gather::Run(const CudaContext& cuda, const KernelArgs& args) const {
  RETURN_IF_ERROR(Clear(cuda, args.results[1].as<int32_t>()));
  return Pick(cuda, *this, args);
}

absl::Status Reverse::Run(const CudaContext& cuda, const KernelArgs& args) const {
  return Pick(cuda, *this, args);
}

}  // namespace gpulane
