#include "gpu/ops/window/arguments.h"

#include <bit>

#include "base/status_macros.h"
#include "gpu/array/convert.h"

namespace gpulane {

absl::StatusOr<uint64_t> BitsOfConstant(double constant, Boundary boundary, DType dtype) {
  if (constant != 0 && boundary != Boundary::kZero)
    return InvalidArgument("constant is for the boundary zero alone");
  return Dispatch<kAnyType>(dtype, [&]<typename T>() -> absl::StatusOr<uint64_t> {
    const T element = Convert<T>(constant);
    if (!IsInexact(dtype) && Convert<double>(element) != constant)
      return InvalidArgument("constant is ", constant, ", which ", NameOf(dtype), " cannot hold");
    return static_cast<uint64_t>(std::bit_cast<Unsigned<sizeof(T)>>(element));
  });
}

absl::StatusOr<std::vector<int64_t>> OneForEachAxis(std::string_view field,
                                                    std::span<const int64_t> given, size_t axes) {
  if (given.size() <= 1) return std::vector<int64_t>(axes, given.empty() ? 0 : given[0]);
  if (given.size() == axes) return std::vector(given.begin(), given.end());
  return InvalidArgument(field, " has ", given.size(),
                         " entries but needs one, or one for each of ", "the ", axes, " axes");
}

absl::StatusOr<int64_t> ShiftedWindow(int64_t centred, int64_t origin, int64_t taps) {
  if (origin >= centred && origin < centred + taps) return centred - origin;
  return InvalidArgument("an origin moves a window of ", taps, " off its own position");
}

absl::Status CheckExtensible(int64_t length, int64_t outputs, Boundary boundary) {
  if (length > 0 || outputs == 0 || boundary == Boundary::kZero) return absl::OkStatus();
  return InvalidArgument(
      "the input is empty along a convolved axis; only boundary zero can extend it");
}

}  // namespace gpulane
