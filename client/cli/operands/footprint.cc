#include "client/cli/operands/footprint.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "client/cli/files/every_input.h"
#include "client/cli/operands/operand.h"

namespace gpulane::cli {
namespace {

// The daemon's limit, checked here so that a huge one is never built.
constexpr int64_t kMaxElements = 1 << 20;

// The elements within `parameter` of the centre.
absl::StatusOr<Array> Round(std::string_view name, int rank, std::string_view parameter) {
  const auto most = static_cast<int64_t>((std::pow(kMaxElements, 1.0 / rank) - 1) / 2);
  int64_t radius = 0;
  if (!absl::SimpleAtoi(parameter, &radius) || radius < 0 || radius > most)
    return InvalidArgument(name, " needs a whole radius from 0 to ", most, ", not ",
                           Quote(parameter));
  const int64_t width = 2 * radius + 1;
  ASSIGN_OR_RETURN(Array footprint, Array::Allocate(v1::DTYPE_BOOL, Shape(rank, width)));
  const std::span<bool> members = footprint.elements<bool>();
  for (int64_t i = 0; i < std::ssize(members); ++i) {
    int64_t square = 0;
    for (int64_t axis = 0, rest = i; axis < rank; ++axis, rest /= width)
      square += (rest % width - radius) * (rest % width - radius);
    members[i] = square <= radius * radius;
  }
  return footprint;
}

absl::StatusOr<Array> NonZero(const Array& numbers) {
  if (numbers.rank() == 0 || numbers.count() > kMaxElements) {
    return InvalidArgument("it is ", numbers.ToString(), ", but needs an axis and at most ",
                           kMaxElements, " elements");
  }
  ASSIGN_OR_RETURN(Array footprint, Array::Allocate(v1::DTYPE_BOOL, numbers.shape()));
  std::ranges::transform(numbers.elements<double>(), footprint.elements<bool>().begin(),
                         [](double number) { return number != 0; });
  return footprint;
}

}  // namespace

absl::StatusOr<Array> LoadFootprint(const Arguments& arguments, const std::string& text) {
  constexpr std::string_view kFlag = "--footprint";
  std::string_view radius = text;
  if (absl::ConsumePrefix(&radius, "disk:"))
    return ForEveryInput(Within(kFlag, Round("disk", 2, radius)));
  if (absl::ConsumePrefix(&radius, "ball:"))
    return ForEveryInput(Within(kFlag, Round("ball", 3, radius)));
  ASSIGN_OR_RETURN(const Array numbers, LoadNumbers(arguments, kFlag, text, kFootprintList));
  return ForEveryInput(Within(kFlag, NonZero(numbers)));
}

}  // namespace gpulane::cli
