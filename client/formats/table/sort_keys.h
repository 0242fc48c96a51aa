// Putting a table's rows in the order of one column, which need not hold numbers.
#pragma once

#include "client/formats/table/table.h"

namespace gpulane::client {

// A number for each row, which sorts as its cell should: by value, by time, or as text by code
// point. A missing cell gives NaN. Dates are refused if their order depends on which part is the
// day.
absl::StatusOr<Array> SortKeys(const Table& table, int64_t column, const Warn& warn);

}  // namespace gpulane::client
