#pragma once

#include <optional>
#include <type_traits>

#include "gpu/array/convert.h"
#include "gpu/ops/contract.h"

namespace gpulane {

// Element i is start + i * step. With no `shape`, it takes that of its one operand.
struct Generate {
  std::optional<DType> dtype;
  std::optional<Shape> shape;
  double start = 0;
  double step = 0;
  // In a flow, the elements that earlier blocks have made.
  int64_t skipped = 0;

  static constexpr TypeSet kTypes = kAnyType;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;
};

// The function of i. Integers count as unsigned, which wraps and halves the kernels.
template <typename T>
struct Progression {
  using Number = std::conditional_t<kIsInexact<T>, double, uint64_t>;
  Number start;
  Number step;
  int64_t skipped;

  GPULANE_HOST_DEVICE T operator()(int64_t index) const {
    // Adding 0 would lose the sign of -0.0.
    if (step == 0) return Convert<T>(start);
    index += skipped;
#ifdef __CUDA_ARCH__
    // Rounded twice, as on the CPU and in NumPy.
    if constexpr (kIsInexact<T>) return Convert<T>(start + __dmul_rn(index, step));
#endif
    return Convert<T>(start + static_cast<Number>(index) * step);
  }
};

// Calls visit(Progression<T>) for a result of `dtype`, which Describe() has accepted.
template <typename Visitor>
decltype(auto) DispatchProgression(const Generate& op, DType dtype, Visitor visit) {
  const auto bits = [](double whole) { return static_cast<uint64_t>(static_cast<int64_t>(whole)); };
  return Dispatch<kAnyType>(dtype, [&]<typename T>() {
    if constexpr (kIsInexact<T>) {
      return visit(Progression<T>{op.start, op.step, op.skipped});
    } else {
      return visit(Progression<Unsigned<sizeof(T)>>{bits(op.start), bits(op.step), op.skipped});
    }
  });
}

}  // namespace gpulane
