#pragma once

#include <optional>

#include "gpu/flow/block.h"

namespace gpulane {

// The rows of one flowing value that are still needed: older ones on the host, and those that the
// current block computes on the device. Rows are numbered from the flow's start.
class RowBuffer {
 public:
  // The first length of `spec` does not matter.
  explicit RowBuffer(ArraySpec spec) : spec_(std::move(spec)) {}

  int64_t rows() const { return rows_; }

  // An input takes its rows from the host, and any other value once a block from the device.
  void Append(int64_t count, const absl::Cord& bytes);
  void Append(int64_t count, ValueId fresh);

  ValueId Read(Block& block, Range rows);

  // At the end of a block: lets go of the rows before `first`, and brings the others to the host.
  void KeepFrom(Block& block, int64_t first);

 private:
  ArraySpec SpecOf(int64_t rows) const;

  const ArraySpec spec_;
  int64_t rows_ = 0;
  // The block's rows follow those that are held.
  Range held_rows_ = {0, 0};
  absl::Cord held_;
  std::optional<ValueId> fresh_;
  // The latest Read() of this block, which the next reader is likely to ask for too.
  std::optional<std::pair<Range, ValueId>> latest_;
};

}  // namespace gpulane
