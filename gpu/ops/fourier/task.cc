#include "gpu/ops/fourier/task.h"

#include <algorithm>
#include <vector>

namespace gpulane::fourier {

std::optional<Task> Joined(std::span<const Task> tasks) {
  if (std::ranges::any_of(tasks, [](const Task& task) { return task.layout.length < 2; }))
    return std::nullopt;
  std::vector<Task> from_last(tasks.begin(), tasks.end());
  std::ranges::sort(from_last, std::greater(), [](const Task& task) { return task.layout.outer; });
  Task joined = from_last[0];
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
