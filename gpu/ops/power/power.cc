#include "gpu/ops/power/power.h"

#include "gpu/ops/transform/transform.h"

namespace gpulane {
namespace {

// Raising to a power of 64 bits takes about as long as this many passes.
constexpr double kPasses = 4;

bool IsNegative(const Operand& number) {
  return Dispatch<kAnyType>(number.spec.dtype, [&]<typename T>() {
    return Convert<double>(*static_cast<const T*>(number.constant)) < 0;
  });
}

}  // namespace

absl::StatusOr<Signature> Power::Describe(Operands operands) const {
  ASSIGN_OR_RETURN(Signature signature, Transform{"pow"}.Describe(operands));
  if (!IsSigned(signature.results[0].spec.dtype)) return signature;
  absl::Status negative =
      InvalidArgument("an integer cannot be raised to a negative power; cast it to a float first");
  if (const Operand& exponents = operands[1];
      exponents.constant != nullptr && exponents.spec.count() == 1) {
    if (IsNegative(exponents)) return negative;
    return signature;
  }
  signature.cut = {};
  signature.data_error = negative;
  return signature;
}

std::optional<Op> Power::AsElementwise(const Signature& signature) const {
  if (!signature.data_error.ok()) return std::nullopt;
  return PassOf(signature.results[0].spec.dtype);
}

AxisMap Power::MapAxes(Operands operands, int result) const {
  return PassOf(operands[0].spec.dtype).MapAxes(operands, result);
}

absl::StatusOr<FlowRule> Power::Flow(Operands operands) const {
  return PassOf(operands[0].spec.dtype).Flow(operands);
}

absl::StatusOr<Method> Power::MethodFor(Operands operands) const {
  ASSIGN_OR_RETURN(const Signature signature, Describe(operands));
  if (!signature.data_error.ok()) return Method{"elementwise", Cost::Passes(kPasses)};
  return PassOf(operands[0].spec.dtype).MethodFor(operands);
}

Elementwise Power::PassOf(DType dtype) {
  constexpr auto kOperand = Elementwise::Argument::Kind::kOperand;
  return {{{"pow", dtype, dtype, {{kOperand, 0}, {kOperand, 1}}}}};
}

}  // namespace gpulane
