#include "base/byte_size.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "base/quote.h"
#include "base/status_macros.h"

namespace gpulane {
namespace {

constexpr std::string_view kPrefixes = "KMGTPE";

}  // namespace

std::string FormatBytes(int64_t bytes) {
  if (bytes < kKiB) return absl::StrCat(bytes, " B");
  double amount = static_cast<double>(bytes) / 1024;
  size_t prefix = 0;
  while (amount >= 1024) {
    amount /= 1024;
    ++prefix;
  }
  return absl::StrFormat("%.4g %ciB", amount, kPrefixes[prefix]);
}

absl::StatusOr<int64_t> ParseBytes(std::string_view text) {
  const std::string upper = absl::AsciiStrToUpper(text);
  std::string_view number = upper;
  if (!absl::ConsumeSuffix(&number, "IB")) absl::ConsumeSuffix(&number, "B");
  double unit = 1;
  if (const size_t prefix = kPrefixes.find(number.empty() ? ' ' : number.back());
      prefix != std::string_view::npos) {
    unit = std::pow(1024.0, prefix + 1);
    number.remove_suffix(1);
  }
  double amount = 0;
  if (!absl::SimpleAtod(number, &amount) || !(amount >= 0 && amount * unit < 0x1p62)) {
    return InvalidArgument(Quote(text), " is not a size, such as 512MiB or 8GiB");
  }
  return static_cast<int64_t>(amount * unit);
}

}  // namespace gpulane
