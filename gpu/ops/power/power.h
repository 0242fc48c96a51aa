#pragma once

#include <optional>

#include "base/status_macros.h"
#include "gpu/ops/transform/elementwise.h"

namespace gpulane {

// The function "pow", which refuses to raise an integer to a negative power. Where only the data
// can show one, it looks through the exponents first, and is not fused. Operands: the bases and the
// exponents.
struct Power {
  static constexpr TypeSet kTypes = kAnyType;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  std::optional<Op> AsElementwise(const Signature& signature) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;

 private:
  static Elementwise PassOf(DType dtype);
  absl::StatusOr<Method> MethodFor(Operands operands) const;

  // `check(exponents, count, failed)` sets *failed to whether any exponent is negative.
  template <typename Context, typename Check>
  absl::Status CheckAndRaise(const Context& context, KernelArgs args, Check check) const {
    const ArraySpec result = args.results[0].spec;
    if (args.results.size() > 1) {
      const View& exponents = args.operands[1];
      const int64_t count = result.count() > 0 ? exponents.spec.count() : 0;
      auto* failed = args.results[1].as<int32_t>();
      RETURN_IF_ERROR(Dispatch<kRealNumbers>(result.dtype, [&]<typename T>() {
        if constexpr (std::is_integral_v<T> && std::is_signed_v<T>)
          return check(exponents.as<const T>(), count, failed);
        return absl::InternalError("only signed exponents are checked");
      }));
      args.results.pop_back();
      args.part.rows = {0, result.count()};
    }
    return result.count() > 0 ? PassOf(result.dtype).Run(context, args) : absl::OkStatus();
  }
};

}  // namespace gpulane
