#include "client/formats/columns.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "base/suggestion.h"
#include "utf8_validity.h"

namespace gpulane::client {

std::string QuoteAll(std::span<const std::string> names) {
  const auto quoted = [](std::string* out, const std::string& name) { out->append(Quote(name)); };
  return absl::StrJoin(names.first(std::min<size_t>(names.size(), 20)), ", ", quoted);
}

absl::StatusOr<int64_t> FindColumn(std::string_view wanted, std::span<const std::string> names,
                                   int64_t columns) {
  // Letter case counts only where it tells names apart.
  const bool exact = std::ranges::count(names, wanted) > 0;
  const auto named = [&](const std::string& name) {
    return exact ? name == wanted : absl::EqualsIgnoreCase(name, wanted);
  };
  const auto matches = std::ranges::count_if(names, named);
  if (matches == 1) return std::ranges::find_if(names, named) - names.begin();
  if (matches > 1)
    return InvalidArgument("several columns are named ", Quote(wanted), "; give a number, from 1");
  int64_t number = 0;
  if (absl::SimpleAtoi(wanted, &number) && number >= 1 && number <= columns) return number - 1;
  if (!std::ranges::all_of(names, utf8_range::IsStructurallyValid)) {
    return InvalidArgument("there is no column ", Quote(wanted),
                           ", and the names are not UTF-8; add --encoding, such as cp1252");
  }
  return InvalidArgument("there is no column ", Quote(wanted), "; give a number from 1 to ",
                         columns, names.empty() ? "" : " or one of ", QuoteAll(names),
                         DidYouMean(wanted, names));
}

}  // namespace gpulane::client
