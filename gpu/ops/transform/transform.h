#pragma once

#include <optional>

#include "gpu/ops/contract.h"

namespace gpulane {

// proto/gpulane/v1/operations.proto says what each computes.
enum class Function : uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMinimum,
  kMaximum,
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kGreater,
  kGreaterEqual,
  kWhere,
  kAbs,
  kNegate,
  kSquare,
  kSqrt,
  kExp,
  kLog,
  kClip,
  kCast,
};

constexpr bool IsComparison(Function function) {
  return function >= Function::kEqual && function <= Function::kGreaterEqual;
}

// One elementwise function, as a request has it. It has only the rules for types and shapes: a plan
// runs it as an Elementwise, together with its neighbours.
struct Transform {
  Function function = Function::kCast;
  // For kCast alone.
  std::optional<DType> to;

  absl::StatusOr<Signature> Describe(Operands operands) const;
};

}  // namespace gpulane
