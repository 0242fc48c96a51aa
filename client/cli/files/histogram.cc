#include "client/cli/files/histogram.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/cli/output/messages.h"
#include "client/formats/elements.h"
#include "client/formats/table/text_writer.h"

namespace gpulane::cli {
namespace {

constexpr int kBarColumns = 40;

absl::Status DrawBars(const Array& counts, const Array& edges) {
  ASSIGN_OR_RETURN(const Array heights, ConvertTo(counts, v1::DTYPE_FLOAT64));
  ASSIGN_OR_RETURN(const Array ends, ConvertTo(edges, v1::DTYPE_FLOAT64));
  double highest = 0;
  for (const double height : heights.elements<double>())
    highest = std::isfinite(height) ? std::max(highest, height) : highest;
  std::string text;
  for (int64_t bin = 0; bin < counts.count(); ++bin) {
    std::string count;
    client::AppendElement(counts, bin, count);
    const double share = heights.elements<double>()[bin] / highest;
    absl::StrAppendFormat(&text, "%12.6g to %-12.6g %12s  %s", ends.elements<double>()[bin],
                          ends.elements<double>()[bin + 1], count, Bar(share, kBarColumns));
    absl::StripTrailingAsciiWhitespace(&text);
    text += '\n';
  }
  return Print(text);
}

}  // namespace

bool IsHistogram(std::span<const NamedArray> results) {
  return results.size() == 2 && results[0].name == "counts" && results[1].name == "edges" &&
         results[0].array.rank() == 1 &&
         results[1].array.shape() == Shape{results[0].array.count() + 1};
}

absl::Status WriteHistogram(const Arguments& arguments, const Array& counts, const Array& edges,
                            Writer& writer) {
  if (arguments.output == "-" && isatty(STDOUT_FILENO) != 0) return DrawBars(counts, edges);
  std::vector<Array> columns;
  std::vector<int64_t> positions(counts.count());
  for (const int first : {0, 1}) {
    std::iota(positions.begin(), positions.end(), first);
    ASSIGN_OR_RETURN(columns.emplace_back(), Take(edges, 0, positions));
  }
  columns.push_back(counts);
  return Within(arguments.output, writer.Write({{"low", "high", "count"}}, columns));
}

}  // namespace gpulane::cli
