#include "gpu/flow/row_buffer.h"

#include <algorithm>

namespace gpulane {

ArraySpec RowBuffer::SpecOf(int64_t rows) const {
  ArraySpec spec = spec_;
  spec.shape[0] = rows;
  return spec;
}

void RowBuffer::Append(int64_t count, const absl::Cord& bytes) {
  held_.Append(bytes);
  held_rows_.end = rows_ += count;
}

void RowBuffer::Append(int64_t count, ValueId fresh) {
  fresh_ = fresh;
  rows_ += count;
}

ValueId RowBuffer::Read(Block& block, Range rows) {
  if (latest_ && latest_->first == rows) return latest_->second;
  const int64_t split = held_rows_.end;
  const int64_t row_count = SpecOf(1).count();
  std::vector<ValueId> parts;
  std::vector<Range> runs;
  if (rows.begin < split || rows.size() == 0) {
    const ArraySpec held = SpecOf(rows.size() == 0 ? 0 : std::min(rows.end, split) - rows.begin);
    const int64_t offset = (rows.begin - held_rows_.begin) * RowBytes(spec_);
    parts.push_back(block.Load({held, held_.Subcord(offset, held.bytes())}));
    runs.push_back({0, held.count()});
  }
  if (fresh_ && rows.end > split) {
    parts.push_back(*fresh_);
    runs.push_back(
        {std::max<int64_t>(rows.begin - split, 0) * row_count, (rows.end - split) * row_count});
  }
  const bool one_part = rows.end <= split || rows == Range{split, rows_};
  latest_ = {rows,
             one_part ? parts.back() : block.Concatenate(parts, runs, SpecOf(rows.size()).shape)};
  return latest_->second;
}

void RowBuffer::KeepFrom(Block& block, int64_t first) {
  if (const Range wanted{std::max(first, held_rows_.end), rows_}; wanted.size() > 0) {
    block.Fetch(Read(block, wanted),
                [this](const HostArray& array) { held_.Append(Detach(array.bytes)); });
  }
  held_.RemovePrefix((std::min(first, held_rows_.end) - held_rows_.begin) * RowBytes(spec_));
  held_rows_ = {first, rows_};
  fresh_.reset();
  latest_.reset();
}

}  // namespace gpulane
