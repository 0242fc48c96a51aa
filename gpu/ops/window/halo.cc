#include "gpu/ops/window/halo.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "gpu/ops/op.h"

namespace gpulane {

Cut Halo::ToCut(int64_t groups) const {
  // With wrap, the first outputs read the last inputs. At another rate, no lookahead says which.
  const bool waits = boundary == Boundary::kWrap || rate != Rate();
  return {.groups = groups,
          .operand_rows = length,
          .result_rows = outputs,
          .lookahead = waits ? length : taps - 1 + std::max<int64_t>(origin, 0)};
}

absl::StatusOr<FlowRule> Halo::ToFlowRule(std::function<Op(Excerpt)> excerpt,
                                          std::function<int64_t(int64_t)> outputs_of) const {
  if (boundary == Boundary::kWrap)
    return InvalidArgument("with boundary wrap, the first rows need the last");
  if (!outputs_of) outputs_of = [growth = outputs - length](int64_t rows) { return rows + growth; };
  const bool reflects = boundary == Boundary::kReflect || boundary == Boundary::kMirror;
  // Mirroring leaves the last row out, and so reaches one further back. A window that skips rows
  // can begin at the very end, and so reflect its whole length.
  const int64_t look_back = (boundary == Boundary::kMirror ? 1 : 0) +
                            (boundary != Boundary::kZero && rate != Rate() ? taps : 0);
  return FlowByWindow{.reach = {origin, origin + taps},
                      .rate = rate,
                      .outputs = std::move(outputs_of),
                      // What lies before the start is a reflection of the first rows.
                      .lead_in = reflects ? 1 - origin : 0,
                      .look_back = look_back,
                      .excerpt = std::move(excerpt)};
}

}  // namespace gpulane
