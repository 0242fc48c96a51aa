#pragma once

#include "gpu/ops/rank/networks.h"
#include "gpu/ops/rank/ranking.h"

namespace gpulane {

// A window that is small enough to be sorted in registers, as its elements' places in a tile.
struct SmallWindow {
  static constexpr int kMaxCount = 32;

  static SmallWindow Of(const Ranking& ranking, const Tiling& tiling) {
    SmallWindow window{.count = 0, .rank = static_cast<int>(ranking.rank)};
    const auto step = static_cast<int>(tiling.window().last().spacing);
    for (const auto [place, length] : ranking.Runs(tiling, tiling.window().rank - 1)) {
      for (int i = 0; i < length; ++i) window.places[window.count++] = place + i * step;
    }
    return window;
  }

  static Cost CostOf(const Ranking& ranking, const Tiling& tiling) {
    const auto tiles = static_cast<double>(tiling.count());
    return Cost::Arithmetic(tiles * (8.0 * tiling.size() +
                                     16.0 * tiling.outputs() * static_cast<double>(ranking.count)));
  }

  // The key of the wanted rank. kSize is at least `count`, and load(place) gives a key.
  template <size_t kSize, typename T, typename Load>
  GPULANE_HOST_DEVICE T Select(Load load) const {
    const auto sorted = networks::Sort(networks::Build<T, kSize>([&](auto i) {
      return static_cast<int>(i) < count ? load(places[i]) : static_cast<T>(~T{});
    }));
    T chosen = {};
    // Indexing by the rank would put the keys in memory.
    GPULANE_UNROLL
    for (int i = 0; i < static_cast<int>(kSize); ++i) chosen = i <= rank ? sorted[i] : chosen;
    return chosen;
  }

  // Calls `visit.template operator()<kSize>()` with a size for Select().
  template <typename Visitor>
  decltype(auto) DispatchSize(Visitor visit) const {
    if (count <= 9) return visit.template operator()<9>();
    if (count <= 16) return visit.template operator()<16>();
    return visit.template operator()<kMaxCount>();
  }

  int count;
  int rank;
  int places[kMaxCount];
};

}  // namespace gpulane
