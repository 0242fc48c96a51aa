#pragma once

#include <string_view>
#include <vector>

#include "gpu/ops/op.h"
#include "gpulane/v1/operations.pb.h"

namespace gpulane::server {

struct DecodedStep {
  struct Extra {
    std::string_view field;
    const v1::Array* array;
  };

  Op op;
  // The operands after the step's input. They point into the message.
  std::vector<Extra> extras;
};

absl::StatusOr<DecodedStep> DecodeStep(const v1::Step& step);

}  // namespace gpulane::server
