#include "gpu/ops/window/halo.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "gpu/ops/op.h"

namespace gpulane {

Cut Halo::ToCut(int64_t groups) const {
  const int64_t lookahead = taps - 1 + std::max<int64_t>(origin, 0);
  return {.groups = groups,
          .operand_rows = length,
          .result_rows = outputs,
          // With wrap, the first outputs read the last inputs.
          .lookahead = boundary == Boundary::kWrap ? length : lookahead};
}

absl::StatusOr<FlowRule> Halo::ToFlowRule(std::function<Op(Excerpt)> excerpt) const {
  if (boundary == Boundary::kWrap)
    return InvalidArgument("with boundary wrap, the first rows need the last");
  const bool reflects = boundary == Boundary::kReflect || boundary == Boundary::kMirror;
  return FlowByWindow{.reach = {origin, origin + taps},
                      .growth = outputs - length,
                      // What lies before the start is a reflection of the first rows.
                      .lead_in = reflects ? 1 - origin : 0,
                      // Mirroring leaves the last row out, and so reaches one further back.
                      .look_back = boundary == Boundary::kMirror ? 1 : 0,
                      .excerpt = std::move(excerpt)};
}

}  // namespace gpulane
