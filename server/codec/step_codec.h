#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/ops/op.h"
#include "gpulane/v1/operations.pb.h"

namespace gpulane::server {

struct DecodedStep {
  struct Extra {
    std::string field;
    const v1::Array* array;
    // A single plain number without a shape has no axes, and not one.
    bool may_be_scalar = false;
  };

  // Its first operand is the step's input, or the first result of the pass before.
  struct Pass {
    Op op;
    // The operands after that. They point into the message.
    std::vector<Extra> extras;
    // The first two operands change places.
    bool swap = false;
    bool needs_input = true;
  };

  // That of its field in the message.
  std::string_view name;
  std::vector<Pass> passes;
};

// `input` is the step's, if it has one.
absl::StatusOr<DecodedStep> DecodeStep(const v1::Step& step, const std::optional<ArraySpec>& input);

// Whether a step's types or its algorithm may depend on the elements of the array with this name.
bool PlanningReads(const v1::Step& step, std::string_view name);

}  // namespace gpulane::server
