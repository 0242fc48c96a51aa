#include "gpu/ops/cut.h"

#include <algorithm>

namespace gpulane {

int64_t Cut::ReadyRows(int64_t ready, int64_t total) const {
  if (ready == total) return total_rows();
  const int64_t rows = ready / (total / (groups * operand_rows));
  return rows / operand_rows * result_rows +
         std::clamp<int64_t>(rows % operand_rows - lookahead, 0, result_rows);
}

absl::InlinedVector<Part, 3> Cut::Parts(Range rows) const {
  absl::InlinedVector<Part, 3> parts;
  while (rows.size() > 0) {
    const int64_t group = rows.begin / result_rows;
    const int64_t row = rows.begin % result_rows;
    const int64_t count = row == 0 ? std::max<int64_t>(rows.size() / result_rows, 1) : 1;
    parts.push_back({{group, group + count}, {row, std::min(result_rows, row + rows.size())}});
    rows.begin += count * parts.back().rows.size();
  }
  return parts;
}

}  // namespace gpulane
