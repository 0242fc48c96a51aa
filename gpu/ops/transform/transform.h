#pragma once

#include <optional>

#include "gpu/ops/op.h"
#include "gpu/ops/transform/function.h"

namespace gpulane {

// One elementwise function, as a request has it. It has only the rules for types and shapes: a plan
// runs it as an Elementwise, together with its neighbours.
struct Transform {
  Function function;
  // For "cast" and "astype" alone.
  std::optional<DType> to;

  static constexpr TypeSet kTypes = kAnyType;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  Op AsElementwise(const Signature& signature) const;
};

inline Op CastTo(DType dtype) { return Transform{"cast", dtype}; }

}  // namespace gpulane
