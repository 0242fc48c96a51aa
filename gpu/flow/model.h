#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "gpu/plan/plan.h"

namespace gpulane {

// Stands for a first length that is known only once the flow has ended.
inline constexpr int64_t kUnknownRows = -1;

// The size of one position along the first axis.
inline int64_t RowBytes(const ArraySpec& spec) {
  return spec.Extent(std::min(1, spec.rank()), spec.rank()) * SizeOf(spec.dtype);
}

// What a flow computes: the plan of its request as if all rows were there at once, and what becomes
// of each part of that when they come a few at a time.
struct FlowModel {
  enum class Role : uint8_t {
    // Known from the header.
    kFixed,
    // Its rows pass through.
    kFlowing,
    // Known only at the end, because it depends on a reduction of rows.
    kLate,
  };

  // `plan` is not fused. `elements` are those of each of its inputs, and one that has none flows.
  // Unless `rows_known`, their first length only stands in for the true one. Refuses what cannot
  // flow. `lengths` are those of `unmeasured`, from an earlier model of the same request.
  static absl::StatusOr<FlowModel> Of(Plan plan, std::vector<absl::Cord> elements, bool rows_known,
                                      std::span<const int64_t> lengths = {});

  bool Flows(ValueId value) const { return roles[value] == Role::kFlowing; }

  // As the caller knows it, perhaps with kUnknownRows.
  ArraySpec SpecOf(const Plan::Port& port) const;

  // How many rows a block may have on a device with this much memory.
  int64_t BlockRows(int64_t memory_budget) const;

  Plan plan;
  std::vector<absl::Cord> elements;
  bool rows_known = false;
  // For each value.
  std::vector<Role> roles;
  // For each kernel, its rule if it reads a flowing value.
  std::vector<std::optional<FlowRule>> rules;
  // Fixed values whose lengths depend on the data, if the rows' shapes may depend on those. The
  // model then has only upper bounds, and no block may run until they have been measured.
  std::vector<ValueId> unmeasured;
  // The inputs that flow.
  std::vector<Plan::Port> streams;
  // What all flowing values together have for each row of those.
  int64_t row_bytes = 0;
  // The rows that all windows and slices together may hold.
  int64_t window_rows = 0;
};

}  // namespace gpulane
