// A byte of options, and then any bytes as CSV or text.
#include <algorithm>
#include <array>

#include "absl/log/check.h"
#include "client/formats/reader.h"
#include "client/formats/table/sort_keys.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace gpulane::client;  // NOLINT(google-build-using-namespace)
  if (size < 2) return 0;
  constexpr std::array kDelimiters = {',', ';', '|', '\t', kSpaces, kNoDelimiter};
  TableOptions options;
  if (data[0] % 8 >= 2) options.delimiter = kDelimiters[data[0] % 8 - 2];
  if (data[0] / 8 % 4 >= 2) options.decimal = ".,"[data[0] / 8 % 2];
  if (data[0] >= 128) options.header = data[0] >= 192;
  options.units = data[0] / 32 % 2 == 1 && size % 4 == 0;
  if (size % 8 == 1) options.first_line = 2;
  if (size % 16 < 3) options.last_line = 4;
  const Warn warn = [](const std::string& warning) { CHECK(!warning.empty()); };

  if (size % 3 == 0) options.column = "a";
  if (size % 32 == 7) options.encoding = "cp1252";
  const InputFile file{{new char[size - 1], std::default_delete<char[]>()}, size - 1};
  std::copy_n(data + 1, file.size, file.data.get());
  const absl::StatusOr<Table> table = Table::Parse(file, options, warn);
  CHECK(table.ok() || absl::IsInvalidArgument(table.status())) << table.status();
  if (!table.ok()) return 0;
  CHECK(table->names().empty() || std::ssize(table->names()) == table->columns());
  int64_t rows = 0;
  table->ForEachRow([&](const Record& row) {
    CHECK_GE(std::ssize(row.cells), table->columns());
    ++rows;
    return true;
  });
  CHECK_EQ(rows, table->rows());
  const absl::StatusOr<Array> keys = SortKeys(*table, 0, warn);
  if (keys.ok()) CHECK_EQ(keys->count(), rows);
  const absl::StatusOr<Dataset> all = ToDataset(*table, std::nullopt, warn);
  if (all.ok()) CHECK_EQ(all->array.count(), table->rows() * (table->columns() - table->margin()));
  for (const char* column : {"1", "2", "a"}) {
    const absl::StatusOr<Dataset> one = ToDataset(*table, column, warn);
    if (one.ok()) CHECK_EQ(one->array.count(), table->rows());
  }
  return 0;
}
