#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/quote.h"

namespace gpulane {

// How many letters have to be added, dropped, changed or swapped with a neighbour, whatever their
// case.
inline size_t TyposBetween(std::string_view a, std::string_view b) {
  const auto same = [&](size_t i, size_t j) {
    return absl::ascii_tolower(a[i - 1]) == absl::ascii_tolower(b[j - 1]);
  };
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    const std::vector<size_t> two_above = std::exchange(above, row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j))
        row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
  }
  return row.back();
}

// `; did you mean "NAME"?` with the name that `typed` is a slip for or the start of, or nothing.
inline std::string DidYouMean(std::string_view typed, std::span<const std::string> names) {
  const size_t letters = typed.size() - std::min(typed.find_first_not_of('-'), typed.size());
  if (letters < 2 || letters > 64) return "";
  const std::string* best = nullptr;
  size_t fewest = (letters < 6 ? 1 : 2) + 1;
  for (const std::string& name : names) {
    const bool begun = letters > 2 && absl::StartsWithIgnoreCase(name, typed);
    const size_t typos = std::min(TyposBetween(typed, name), begun ? 1 : fewest);
    // Two slips at the start make another word, as "ascending" is to "descending".
    const size_t start = typed.size() - letters;
    if (typos >= fewest ||
        (typos > 1 && TyposBetween(typed.substr(0, start + 2), name.substr(0, start + 2)) > 1)) {
      continue;
    }
    best = &name;
    fewest = typos;
  }
  return best != nullptr ? "; did you mean " + Quote(*best) + "?" : "";
}

}  // namespace gpulane
