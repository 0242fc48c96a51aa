#include "gpu/ops/rank/sliding.h"

#include <algorithm>
#include <span>

namespace gpulane {
namespace {

constexpr int64_t kSmallestTile = 1024;
// A GPU sorts up to so many keys inside a block.
constexpr int64_t kQuicklySorted = 4096;
constexpr int64_t kLargestTile = 1 << 26;

// What sorting a key and moving a run on by a step are worth, in multiply-adds.
constexpr double kKeyWork = 400;
constexpr double kRunWork = 50;

}  // namespace

absl::StatusOr<Strips> Strips::Of(const Ranking& ranking,
                                  int64_t (*length)(int64_t count, int64_t runs)) {
  const Window window = ranking.window(/*max_spacing=*/1);
  const auto axes = static_cast<int>(ranking.sliding.size());
  const auto times_box = [&](int shift) {
    return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(window.taps()) << shift));
  };
  const int64_t most = std::clamp(times_box(std::max(axes, 2)), kQuicklySorted, kLargestTile);
  const int64_t size = std::clamp(times_box(2 * axes), kSmallestTile, most);
  const std::optional<Tiling> tiling =
      Tiling::Largest(window, 1, [&](const Tiling& tried) { return tried.size() <= size; });
  if (!tiling) return absl::InternalError("a window does not fit its tile");

  const std::span all(window.axes, window.rank);
  const auto longest = std::ranges::max_element(all, {}, &WindowAxis::taps);
  const auto axis = static_cast<int>(longest - all.begin());
  const int64_t runs =
      ranking.box() ? ranking.count / longest->taps : std::ssize(ranking.Runs(*tiling, axis));
  const int64_t pieces = CeilDiv(tiling->outputs(axis), length(ranking.count, runs));
  return Strips{.tiling = *tiling,
                .rank = static_cast<int>(ranking.rank),
                .axis = axis,
                .length = static_cast<int>(CeilDiv(tiling->outputs(axis), pieces)),
                .pieces = static_cast<int>(pieces),
                .run_count = static_cast<int>(runs)};
}

double Strips::MultiplyAdds(const Ranking& ranking) const {
  const double of_strip =
      kRunWork * (static_cast<double>(ranking.count) / 2 + static_cast<double>(run_count) * length);
  return static_cast<double>(tiling.count()) * (kKeyWork * tiling.size() + of_strip * in_tile());
}

}  // namespace gpulane
