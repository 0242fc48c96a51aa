#include "gpu/ops/fourier/task.h"

#include <algorithm>
#include <vector>

#include "gpu/fft/mixed_radix.h"

namespace gpulane::fourier {

std::optional<Task> Joined(std::span<const Task> tasks) {
  if (std::ranges::any_of(tasks, [](const Task& task) { return task.layout.length < 2; }))
    return std::nullopt;
  std::vector<Task> from_last(tasks.begin(), tasks.end());
  std::ranges::sort(from_last, std::greater(), [](const Task& task) { return task.layout.outer; });
  Task joined = from_last[0];
  // Rows of such a length go two to a transform, but only along one axis.
  const int64_t length = joined.layout.length;
  if (joined.kind != FftKind::kComplex && length % 2 != 0 && !SmallFactors(length))
    return std::nullopt;
  for (size_t i = 1; i < from_last.size(); ++i) {
    const Task& before = from_last[i];
    if (before.kind != FftKind::kComplex ||
        before.layout.outer * before.layout.length != from_last[i - 1].layout.outer)
      return std::nullopt;
    (i == 1 ? joined.rows : joined.planes) = before.layout.length;
    joined.scale *= before.scale;
  }
  return joined;
}

}  // namespace gpulane::fourier
