#include "gpu/array/array_spec.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "absl/strings/str_join.h"
#include "base/limit.h"
#include "base/status_macros.h"

namespace gpulane {

int64_t ArraySpec::Extent(int begin, int end) const {
  return std::accumulate(shape.begin() + begin, shape.begin() + end, int64_t{1},
                         std::multiplies<>());
}

absl::Status ArraySpec::Validate() const {
  if (rank() > kMaxRank) {
    return PastLimit(Limit::kRank, InvalidArgument("shape has ", rank(), " axes; at most ",
                                                   kMaxRank, " are allowed"));
  }
  // Empty axes count as 1, so that no product of the other axes can overflow either.
  int64_t size = SizeOf(dtype);
  for (const int64_t length : shape) {
    if (length < 0) return InvalidArgument("shape of ", ToString(), " has a negative length");
    if (__builtin_mul_overflow(size, std::max<int64_t>(length, 1), &size) ||
        size > kMaxArrayBytes) {
      return InvalidArgument("shape of ", ToString(),
                             " is too large; an array has at most 2^48 bytes");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<int> ArraySpec::Axis(int axis, std::string_view field) const {
  if (rank() == 0) return InvalidArgument(field, " is ", axis, " but ", ToString(), " has no axes");
  if (axis < -rank() || axis >= rank()) {
    return InvalidArgument(field, " is ", axis, " but ", ToString(), " allows ", -rank(), " to ",
                           rank() - 1);
  }
  return axis < 0 ? axis + rank() : axis;
}

absl::StatusOr<std::vector<int>> ArraySpec::Axes(const std::vector<int>& axes) const {
  std::vector<int> found(axes.empty() ? rank() : 0);
  std::iota(found.begin(), found.end(), 0);
  for (const int axis : axes) {
    ASSIGN_OR_RETURN(const int along, Axis(axis, "an entry of axes"));
    if (std::ranges::count(found, along) > 0)
      return InvalidArgument("axes has axis ", along, " twice");
    found.push_back(along);
  }
  return found;
}

std::string ArraySpec::ToString() const {
  return absl::StrCat(NameOf(dtype), "[", absl::StrJoin(shape, ", "), "]");
}

AxisLayout LayoutAround(const ArraySpec& spec, std::optional<int> axis) {
  if (!axis) return {.length = spec.count()};
  const int at = *axis < 0 ? *axis + spec.rank() : *axis;
  return {spec.Extent(0, at), spec.shape[at], spec.Extent(at + 1, spec.rank())};
}

}  // namespace gpulane
