#pragma once

#include <type_traits>
#include <variant>

#include "absl/numeric/int128.h"
#include "gpu/array/convert.h"
#include "gpu/ops/contract.h"

namespace gpulane {

// x + by, in x's type.
struct Increment {
  std::variant<double, absl::int128> by = 1.0;

  static constexpr TypeSet kTypes = kRealNumbers | kComplexNumbers;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  Op AsElementwise(const Signature& signature) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;
};

// The elementwise function. Integers add as unsigned, which wraps and halves the kernels.
template <typename T>
struct Add {
  T amount;

  GPULANE_HOST_DEVICE T operator()(T x) const { return static_cast<T>(x + amount); }
};

// Calls visit(Add<T>) for data of `dtype`, which Describe() has accepted.
template <typename Visitor>
decltype(auto) DispatchAdd(const Increment& op, DType dtype, Visitor visit) {
  return Dispatch<Increment::kTypes>(dtype, [&]<typename T>() {
    if constexpr (kIsInexact<T>) {
      const auto real = std::visit([](auto by) { return static_cast<RealOf<T>>(by); }, op.by);
      return visit(Add<T>{Convert<T>(real)});
    } else {
      using Bits = Unsigned<sizeof(T)>;
      const absl::int128 whole = std::visit([](auto by) { return absl::int128(by); }, op.by);
      return visit(Add<Bits>{static_cast<Bits>(whole)});
    }
  });
}

}  // namespace gpulane
