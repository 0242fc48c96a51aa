#include "server/process/flag_file.h"

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "base/lines.h"
#include "base/quote.h"
#include "base/small_file.h"

namespace gpulane::server {
namespace {

absl::Status Read(const std::string& path, std::vector<std::string>& flags) {
  ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path));
  int number = 0;
  for (std::string_view line : LinesOf(text)) {
    ++number;
    line = absl::StripAsciiWhitespace(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
    if (line.empty() || line.starts_with('#')) continue;
    const std::string_view name = line.substr(0, line.find_first_of("= \t"));
    if (!name.starts_with("--") || name == kFlagFile)
      return InvalidArgument("line ", number,
                             ": expected a flag such as --lanes=8, and no further file");
    std::string_view value = absl::StripAsciiWhitespace(line.substr(name.size()));
    const bool assigned = absl::ConsumePrefix(&value, "=");
    value = absl::StripAsciiWhitespace(value);
    if (value.size() >= 2 && value.front() == value.back() && (value[0] == '"' || value[0] == '\''))
      value = value.substr(1, value.size() - 2);
    if (assigned && value.empty())
      return InvalidArgument("line ", number, ": the value is missing");
    flags.push_back(absl::StrCat(name, value.empty() ? "" : "=", value));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<std::string>> WithFlagFiles(const std::vector<std::string>& arguments) {
  std::vector<std::string> flags;
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::string_view path = arguments[i];
    if (path == kFlagFile && i + 1 < arguments.size()) {
      path = arguments[++i];
    } else if (!absl::ConsumePrefix(&path, absl::StrCat(kFlagFile, "="))) {
      continue;
    }
    RETURN_IF_ERROR(
        Within(absl::StrCat(kFlagFile, " ", Quote(path)), Read(std::string(path), flags)));
  }
  flags.insert(flags.end(), arguments.begin(), arguments.end());
  return flags;
}

}  // namespace gpulane::server
