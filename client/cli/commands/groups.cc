#include "client/cli/commands/groups.h"

#include "base/status_macros.h"
#include "client/cli/files/files.h"
#include "client/cli/output/messages.h"
#include "client/cli/steps/total_steps.h"
#include "client/formats/columns.h"
#include "client/formats/table/sort_keys.h"
#include "client/formats/table/text_writer.h"

namespace gpulane::cli {
namespace {

constexpr std::string_view kKeys = "keys of rows";

absl::StatusOr<int64_t> KeyColumn(const Arguments& arguments, const Table& table) {
  return Within(InputName(arguments.input),
                FindColumn(arguments.key_column.value_or(""), table.names(), table.columns()));
}

// Those to reduce. To count the rows, there are none.
absl::StatusOr<std::vector<int64_t>> ValueColumns(const Arguments& arguments, const Table& table) {
  ASSIGN_OR_RETURN(const int64_t keys, KeyColumn(arguments, table));
  std::vector<int64_t> columns;
  if (arguments.column) {
    ASSIGN_OR_RETURN(columns.emplace_back(),
                     Within(InputName(arguments.input),
                            FindColumn(*arguments.column, table.names(), table.columns())));
    return columns;
  }
  const v1::Reduce& how = arguments.steps[0].message.reduce();
  if (how.op() == v1::REDUCTION_COUNT && !how.skip_nan()) return columns;
  for (int64_t column = table.margin(); column < table.columns(); ++column) {
    if (column != keys) columns.push_back(column);
  }
  if (columns.empty()) return InvalidArgument("the table has no column beside the keys");
  return columns;
}

// The keys, and then the values.
absl::StatusOr<std::vector<Array>> ReadColumns(const Arguments& arguments, const Content& content) {
  const auto* table = std::get_if<Table>(&content);
  if (table == nullptr)
    return InvalidArgument("--by-column needs a table; for other files, use --by");
  const std::string name = InputName(arguments.input);
  ASSIGN_OR_RETURN(const int64_t keys, KeyColumn(arguments, *table));
  ASSIGN_OR_RETURN(const std::vector<int64_t> columns, ValueColumns(arguments, *table));
  std::vector<Array> arrays;
  ASSIGN_OR_RETURN(arrays.emplace_back(), Within(name, SortKeys(*table, keys, WarnAbout(name))));
  for (const int64_t column : columns) {
    ASSIGN_OR_RETURN(arrays.emplace_back(), Within(name, table->ToArray(column, WarnAbout(name))));
  }
  return arrays;
}

// A row for each group, which begins with the key as the table first spells it.
absl::Status WriteGroups(const Arguments& arguments, Table& table,
                         std::span<const NamedArray> outputs, Writer& writer) {
  ASSIGN_OR_RETURN(const int64_t keys, KeyColumn(arguments, table));
  ASSIGN_OR_RETURN(const std::vector<int64_t> columns, ValueColumns(arguments, table));
  std::vector<std::vector<std::string>> rows;
  if (!table.names().empty()) {
    rows.push_back({table.names()[keys]});
    for (const int64_t column : columns) rows[0].push_back(table.names()[column]);
    if (columns.empty()) rows[0].emplace_back("count");
  }
  table.Reorder(outputs.back().array.elements<int64_t>());
  int64_t group = 0;
  table.ForEachRow([&](const client::Record& first) {
    rows.push_back({std::string(first.cells[keys])});
    for (const NamedArray& result : outputs.first(outputs.size() - 1))
      client::AppendElement(result.array, group, rows.back().emplace_back());
    ++group;
    return true;
  });
  return Within(arguments.output, writer.Write(rows, WarnAbout(OutputName(arguments.output))));
}

}  // namespace

absl::StatusOr<Request> RequestForGroups(const Arguments& arguments, const Content& content) {
  ASSIGN_OR_RETURN(const std::vector<Array> columns, ReadColumns(arguments, content));
  Request request{.inputs = {{std::string(kKeys), columns[0]}}};
  for (size_t i = columns.size() > 1 ? 1 : 0; i < columns.size(); ++i) {
    v1::Step& step = request.steps.emplace_back(arguments.steps[0].message);
    GroupByKey(step).mutable_keys()->set_ref(kKeys);
    if (i > 0) request.inputs.push_back({absl::StrCat("column ", i), columns[i]});
    step.set_input(request.inputs.back().name);
    step.add_outputs(absl::StrCat("keys ", i));
    step.add_outputs(request.outputs.emplace_back(absl::StrCat("result ", i)));
  }
  v1::Step& firsts = request.steps.emplace_back();
  firsts.set_input(kKeys);
  firsts.mutable_unique()->set_indices(true);
  firsts.add_outputs("keys");
  firsts.add_outputs(request.outputs.emplace_back("first rows"));
  return request;
}

absl::Status ReduceGroups(const Arguments& arguments, Send send, Writer& writer) {
  if (writer.format() != Format::kText || ResultInJson(arguments)) {
    return InvalidArgument("--by-column gives a table, since its keys may be text; write .csv, ",
                           "or give the keys by --by");
  }
  ASSIGN_OR_RETURN(Content content, ReadInput(arguments));
  ASSIGN_OR_RETURN(const Request request, RequestForGroups(arguments, content));
  ASSIGN_OR_RETURN(const Outcome outcome, send(request));
  RETURN_IF_ERROR(WriteGroups(arguments, std::get<Table>(content), outcome.reply.outputs, writer));
  return PrintReport(arguments, outcome, outcome.reply.outputs);
}

}  // namespace gpulane::cli
