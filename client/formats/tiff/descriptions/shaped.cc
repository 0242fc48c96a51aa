#include "client/formats/tiff/descriptions/shaped.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace gpulane::client {
namespace {

constexpr std::string_view kShape = R"("shape": [)";
constexpr std::string_view kAxes = R"("axes": ")";
constexpr std::string_view kTruncated = R"(, "truncated": true)";

// What stands between the first `start` and the next `end`.
std::string_view Between(std::string_view text, std::string_view start, char end) {
  const size_t at = text.find(start);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + start.size());
  return text.substr(0, text.find(end));
}

void Replace(std::string& text, std::string_view start, char end, std::string_view value) {
  const std::string_view old = Between(text, start, end);
  if (!old.empty()) text.replace(old.data() - text.data(), old.size(), value);
}

}  // namespace

bool ShapedIsTruncated(std::string_view description) {
  return IsShaped(description) && absl::StrContains(description, kTruncated);
}

bool ShapedEndsWith(std::string_view description, int64_t channels) {
  return Between(description, kShape, ']').ends_with(absl::StrCat(" ", channels));
}

std::vector<StackAxis> ShapedAxes(std::string_view description, int64_t page_samples) {
  const std::string names = absl::AsciiStrToLower(Between(description, kAxes, '"'));
  std::vector<StackAxis> stack;
  for (const std::string_view each : absl::StrSplit(Between(description, kShape, ']'), ',')) {
    int length = 0;
    if (!absl::SimpleAtoi(each, &length) || length < 1) return {};
    const char name = stack.size() < names.size() ? names[stack.size()] : '?';
    // To tifffile, q and i stand for any axis. The others here are those of a page.
    const bool named = absl::ascii_isalpha(name) && !absl::StrContains("qiyxs", name);
    stack.push_back({named ? name : '?', length});
  }
  for (; page_samples > 1 && !stack.empty(); stack.pop_back()) {
    if (page_samples % stack.back().length != 0) return {};
    page_samples /= stack.back().length;
  }
  std::erase_if(stack, [](const StackAxis& axis) { return axis.length == 1; });
  return stack;
}

std::string ShapedAfter(const TiffChange& change) {
  const ImageSize& size = change.size;
  std::string description =
      absl::StrReplaceAll(change.source.metadata.description, {{kTruncated, ""}});
  // The shape may have had a pixel's channels as planes, which are not written so.
  if (change.KeepsAll() && size.channels == 1 &&
      ShapedAxes(description, size.rows * size.columns) == change.stack) {
    return description;
  }
  if (description.size() == description.find(']') + 2 && change.stack.size() < 2) return "";
  Shape shape;
  std::string names;
  for (const StackAxis& axis : change.stack) {
    shape.push_back(axis.length);
    names += axis.name == '?' ? 'Q' : absl::ascii_toupper(axis.name);
  }
  shape.insert(shape.end(), {size.rows, size.columns});
  if (size.channels > 1) shape.push_back(size.channels);
  Replace(description, kShape, ']', absl::StrJoin(shape, ", "));
  Replace(description, kAxes, '"', names + (size.channels > 1 ? "YXS" : "YX"));
  return description;
}

}  // namespace gpulane::client
