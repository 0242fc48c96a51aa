#include "client/cli/output/description.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/byte_size.h"
#include "client/cli/output/messages.h"
#include "client/cli/output/printing.h"

namespace gpulane::cli {
namespace {

struct Row {
  std::string step;
  std::string array;
  std::string algorithm;
};

// As in "float32[3, 4]". The rows of a flow are "n".
std::string TypeAndShape(const v1::ArrayDescription& array) {
  const auto append = [](std::string* list, int64_t length) {
    *list += length < 0 ? "n" : absl::StrCat(length);
  };
  return absl::StrCat(client::NameOf(array.dtype()), "[",
                      absl::StrJoin(array.shape(), ", ", append), "]",
                      array.bounded() ? " at most" : "");
}

// As it is typed. To the daemon, several steps are one operation, such as "transform".
std::string NameOf(const v1::Step& step, const v1::StepDescription& described) {
  if (step.has_generate()) return step.generate().has_sequence() ? "sequence" : "fill";
  if (step.stft().power()) return "spectrogram";
  if (step.rank_filter().has_op()) {
    const std::string& op = v1::Reduction_Name(step.rank_filter().op());
    return absl::AsciiStrToLower(absl::StripPrefix(op, "REDUCTION_")) + "_filter";
  }
  if (!step.has_transform()) return described.operation();
  return absl::AsciiStrToLower(
      absl::StripPrefix(v1::Function_Name(step.transform().function()), "FUNCTION_"));
}

// One for each result. Those that the user has named, and any of several, show their names.
std::vector<Row> RowsOf(const client::Request& request, const v1::Description& description) {
  std::vector<Row> rows = {{"step", "result", "algorithm"}};
  for (int i = 0; i < std::min<int64_t>(description.steps_size(), std::ssize(request.steps)); ++i) {
    const v1::StepDescription& step = description.steps(i);
    const bool named = step.results_size() > 1 || !request.steps[i].outputs().empty();
    Row row{.step = NameOf(request.steps[i], step), .algorithm = step.algorithm()};
    for (const v1::ArrayDescription& result : step.results()) {
      row.array = absl::StrCat(named ? result.name() + ": " : "", TypeAndShape(result));
      rows.push_back(std::exchange(row, {}));
    }
  }
  return rows;
}

}  // namespace

std::string FormatDescription(const client::Request& request, const v1::Description& description,
                              bool flows) {
  const std::vector<Row> rows = RowsOf(request, description);
  size_t step_width = 0;
  size_t array_width = 0;
  for (const Row& row : rows) {
    step_width = std::max(step_width, row.step.size());
    array_width = std::max(array_width, row.array.size());
  }
  std::string text = absl::StrCat("would run on ", Headline(description.device()),
                                  flows ? ", as a flow of n rows" : "", "\n");
  for (const Row& row : rows) {
    absl::StrAppendFormat(&text, "  %-*s  %-*s  %s", step_width, row.step, array_width, row.array,
                          row.algorithm);
    absl::StripTrailingAsciiWhitespace(&text);
    text += '\n';
  }
  absl::StrAppendFormat(&text, "%s %s of device memory and about %.3g multiply-adds\n",
                        flows ? "each block needs" : "needs",
                        FormatBytes(description.memory_bytes()), description.work());
  return Escaped(text);
}

}  // namespace gpulane::cli
