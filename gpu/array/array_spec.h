#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "gpu/array/dtype.h"

namespace gpulane {

inline constexpr int kMaxRank = 8;

// No array is larger, so sums of a request's sizes stay far inside 64 bits.
inline constexpr int64_t kMaxArrayBytes = int64_t{1} << 48;

// Lengths of the axes, in C order.
using Shape = absl::InlinedVector<int64_t, kMaxRank>;

// What an array is, without its elements. Sizes are meaningful only once Validate() has passed.
struct ArraySpec {
  DType dtype = DType::kFloat32;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t count() const { return Extent(0, rank()); }
  int64_t bytes() const { return count() * SizeOf(dtype); }

  // The product of the lengths of axes [begin, end).
  int64_t Extent(int begin, int end) const;

  // The shape beyond the first axis, which it has.
  Shape row_shape() const { return {shape.begin() + 1, shape.end()}; }

  // Refuses too many axes, negative lengths and sizes that overflow.
  absl::Status Validate() const;

  // Turns an axis that may count from the end into one in [0, rank). `field` is for the error.
  absl::StatusOr<int> Axis(int axis, std::string_view field = "axis") const;

  // The same for several, none of which may come twice. With none, it gives all.
  absl::StatusOr<std::vector<int>> Axes(const std::vector<int>& axes) const;

  // "float32[3, 4]".
  std::string ToString() const;
};

// An array seen around one axis, as [outer, length, inner].
struct AxisLayout {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;

  bool operator==(const AxisLayout&) const = default;

  constexpr int64_t lines() const { return outer * inner; }

  // Where a line begins. Its elements are `inner` apart.
  constexpr int64_t LineStart(int64_t line) const {
    return inner == 1 ? line * length : line / inner * length * inner + line % inner;
  }
};

// `axis` is in [-rank, rank). With none, all elements are one line.
AxisLayout LayoutAround(const ArraySpec& spec, std::optional<int> axis);

}  // namespace gpulane
