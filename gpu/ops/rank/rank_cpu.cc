#include <algorithm>
#include <type_traits>

#include "base/status_macros.h"
#include "gpu/device/cpu/workers.h"
#include "gpu/ops/rank/extremes.h"
#include "gpu/ops/rank/sliding.h"
#include "gpu/ops/rank/small_window.h"
#include "gpu/ops/window/cpu_tile.h"
#include "hwy/contrib/sort/vqsort.h"

namespace gpulane {
namespace {

constexpr int64_t kMaxSpanOfOnePass = 12;

// A tile of this size stays in the L1 or the L2 cache, and no tile has more elements than that.
constexpr int64_t kTileBytes = 64 << 10;
constexpr int64_t kMaxTileSize = 1 << 26;

// Whole vectors are read past a tile's end.
constexpr int64_t kSlackBytes = sizeof(Vector<uint8_t>);

// The tiles of a window whose keys are taken a vector at a time.
class VectorTiles {
 public:
  VectorTiles(const Ranking& ranking, std::optional<Part> part) : ranking_(ranking) {
    const Window window = ranking.window();
    const int size = SizeOf(ranking.input.dtype);
    const int width = 256 / size;
    // A long window gets some times its own length, in rows that are worth a loop.
    const int64_t across = window.last().taps == 1 ? width : window.last().spacing;
    const int64_t box = window.taps() * across;
    const int64_t most = std::clamp(4 * box, kTileBytes / size, std::max(kMaxTileSize, 2 * box));
    const auto fits = [&](const Tiling& tried) { return tried.size() <= most; };
    tiling_ = Tiling::Largest(window, width, fits).value_or(Tiling());
    if (part) tiling_ = tiling_.For(window.Restricted(*part));
  }

  const Tiling& tiling() const { return tiling_; }

  // Each has a tile, and then a row of outputs for each of the tile's.
  Workers workers(const CpuContext& cpu) const {
    return {cpu, tiling_.count(),
            2 * (int64_t{tiling_.size()} * SizeOf(ranking_.input.dtype) + kSlackBytes)};
  }

  // Has compute(index, tile, found) leave each output's key in `found`, at its place.
  template <typename Bits, typename Compute>
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args, void* scratch, const Bits* input,
                   Bits* output, Compute compute) const {
    return workers(cpu).Run(scratch, args.meter, [&](int64_t index, void* memory) {
      const KeyCodec codec = ranking_.codec;
      Bits* const tile = static_cast<Bits*>(memory);
      Bits* const found = tile + tiling_.size() + kLanes<Bits>;
      LoadTile(tiling_, index, input, ranking_.outside<Bits>(), tile,
               [codec](Bits bits) { return codec.Encode(bits); });
      compute(index, tile, found);
      ForEachOutputRow(tiling_, index, [&](int place, int64_t offset, int64_t count) {
        MapRun(found + place, count, output + offset,
               [codec](Bits key) { return codec.Decode(key); });
      });
    });
  }

 private:
  const Ranking& ranking_;
  Tiling tiling_;
};

// to[i] = max(to[i], from[i]), in whole vectors. `from` may lie later in the same array.
template <typename Bits>
void KeepGreater(const Bits* from, int64_t count, Bits* to) {
  for (int64_t i = 0; i < count; i += kLanes<Bits>)
    StoreVector(to + i, networks::Greater(LoadVector(to + i), LoadVector(from + i)));
}

template <typename Bits>
absl::Status RunExtremes(const CpuContext& cpu, const Ranking& ranking, const KernelArgs& args) {
  const std::vector<Ranking> passes = ExtremePasses(ranking, kMaxSpanOfOnePass);
  const bool several = passes.size() > 1;
  ScratchCursor scratch(args.scratch);
  Bits* const spare = scratch.Take<Bits>(several ? ranking.result().count() : 0);
  void* const for_tiles = scratch.Take<char>(0);
  return ForEachPass(passes, args, spare, [&](const Ranking& pass, const void* from, void* to) {
    const VectorTiles tiles(pass, several ? std::nullopt : std::optional(args.part));
    const std::vector<ExtremeStep> steps = ExtremeSteps(pass, tiles.tiling());
    const Tiling& tiling = tiles.tiling();
    int places = tiling.size();
    for (int a = 0; a < tiling.window().rank; ++a)
      places -= static_cast<int>(tiling.window().axes[a].taps - 1) * tiling.step(a);
    // One tile of a large footprint can take seconds.
    const bool long_tiles = steps.size() > 256;
    const auto compute = [&](int64_t, Bits* tile, Bits* found) {
      std::fill_n(found, places, 0);
      for (const auto [distance, doubles] : steps) {
        if (long_tiles && !args.Proceed().ok()) return;
        KeepGreater(tile + distance, doubles ? tiling.size() - distance : places,
                    doubles ? tile : found);
      }
    };
    return tiles.Run(cpu, args, for_tiles, static_cast<const Bits*>(from), static_cast<Bits*>(to),
                     compute);
  });
}

template <typename Bits>
absl::Status RunNetwork(const CpuContext& cpu, const Ranking& ranking, const KernelArgs& args) {
  const VectorTiles tiles(ranking, args.part);
  const SmallWindow window = SmallWindow::Of(ranking, tiles.tiling());
  return window.DispatchSize([&]<size_t kSize>() {
    const auto compute = [&](int64_t index, const Bits* tile, Bits* found) {
      ForEachOutputRow(tiles.tiling(), index, [&](int place, int64_t, int64_t count) {
        for (int64_t at = place; at < place + count; at += kLanes<Bits>) {
          const auto load = [&](int distance) { return LoadVector(tile + at + distance); };
          StoreVector(found + at, window.Select<kSize, Vector<Bits>>(load));
        }
      });
    };
    return tiles.Run(cpu, args, args.scratch, args.operands[0].as<const Bits>(),
                     args.results[0].as<Bits>(), compute);
  });
}

// The memory in which one thread slides through a tile.
template <typename Bits>
struct SortedTile {
  // A key above its place, which is how they are sorted.
  using Entry = std::conditional_t<sizeof(Bits) == 8, hwy::K64V64, hwy::K32V32>;

  SortedTile(const Strips& strips, ScratchCursor& memory)
      : keys(memory.Take<Bits>(strips.tiling.size())),
        entries(memory.Take<Entry>(strips.tiling.size())),
        ordinals(memory.Take<uint32_t>(strips.tiling.size())),
        bits(memory.Take<uint32_t>(strips.words())) {}

  static Workers WorkersFor(const CpuContext& cpu, const Strips& strips) {
    ScratchCursor counter;
    SortedTile(strips, counter);
    return {cpu, strips.tiling.count(), counter.used()};
  }

  void Sort(uint32_t size) {
    for (uint32_t place = 0; place < size; ++place) entries[place] = {place, keys[place]};
    hwy::VQSort(entries, size, hwy::SortAscending());
    for (uint32_t ordinal = 0; ordinal < size; ++ordinal)
      ordinals[entries[ordinal].value] = ordinal;
  }

  Bits* keys;
  Entry* entries;
  uint32_t* ordinals;
  uint32_t* bits;
};

// Nothing is gained here by cutting a tile's lines.
absl::StatusOr<Strips> StripsOf(const Ranking& ranking) {
  return Strips::Of(ranking, [](int64_t, int64_t) { return int64_t{1} << 30; });
}

template <typename Bits>
absl::Status RunSliding(const CpuContext& cpu, const Ranking& ranking, const KernelArgs& args) {
  ASSIGN_OR_RETURN(Strips strips, StripsOf(ranking));
  strips.tiling = strips.tiling.For(strips.tiling.window().Restricted(args.part));
  const std::vector<WindowRun> runs = ranking.Runs(strips.tiling, strips.axis);
  const KeyCodec codec = ranking.codec;
  Bits* const output = args.results[0].as<Bits>();
  // One large tile can take seconds.
  const bool long_strips = ranking.count > 1 << 12;
  const auto slide = [&](int64_t index, void* memory) {
    ScratchCursor cursor(memory);
    SortedTile<Bits> tile(strips, cursor);
    LoadTile(strips.tiling, index, args.operands[0].as<const Bits>(), ranking.outside<Bits>(),
             tile.keys, [codec](Bits bits) { return codec.Encode(bits); });
    tile.Sort(strips.tiling.size());
    const auto emit = [&](int64_t offset, int ordinal) {
      output[offset] = codec.Decode(static_cast<Bits>(tile.entries[ordinal].key));
    };
    for (int strip = 0; strip < strips.in_tile() && (!long_strips || args.Proceed().ok());
         ++strip) {
      strips.Slide(index, strip, tile.ordinals, runs.data(), tile.bits, 1, emit);
    }
  };
  return SortedTile<Bits>::WorkersFor(cpu, strips).Run(args.scratch, args.meter, slide);
}

bool SuitsNetwork(const Ranking& ranking) { return ranking.count <= SmallWindow::kMaxCount; }

}  // namespace

absl::StatusOr<Method> RankFilter::Choose(const CpuContext& cpu, Operands operands) const {
  ASSIGN_OR_RETURN(const Ranking ranking, Ranking::Of(*this, operands[0].spec));
  if (ranking.takes_greatest()) {
    const std::vector<Ranking> passes = ExtremePasses(ranking, kMaxSpanOfOnePass);
    Method method{.algorithm = "extremes",
                  .cost = Cost::Passes(2 * static_cast<double>(passes.size()))};
    for (const Ranking& pass : passes) {
      const VectorTiles tiles(pass, std::nullopt);
      method.scratch_bytes = std::max(method.scratch_bytes, tiles.workers(cpu).scratch_bytes());
      if (passes.size() > 1) continue;
      method.granule = tiles.tiling().granule();
      method.cost = CostOfSteps(ExtremeSteps(pass, tiles.tiling()), tiles.tiling());
    }
    method.whole = passes.size() > 1;
    if (method.whole) method.scratch_bytes += RoundUp(ranking.result().bytes(), 256);
    return method;
  }
  if (SuitsNetwork(ranking)) {
    const VectorTiles tiles(ranking, std::nullopt);
    return Method{.algorithm = "network",
                  .cost = SmallWindow::CostOf(ranking, tiles.tiling()),
                  .scratch_bytes = tiles.workers(cpu).scratch_bytes(),
                  .granule = tiles.tiling().granule()};
  }
  ASSIGN_OR_RETURN(const Strips strips, StripsOf(ranking));
  return Method{.algorithm = "sliding",
                .cost = Cost::Arithmetic(strips.MultiplyAdds(ranking)),
                .scratch_bytes = SortedTile<uint64_t>::WorkersFor(cpu, strips).scratch_bytes(),
                .granule = strips.tiling.granule()};
}

absl::Status RankFilter::Run(const CpuContext& cpu, const KernelArgs& args) const {
  ASSIGN_OR_RETURN(const Ranking ranking, Ranking::Of(*this, args.operands[0].spec));
  return DispatchKeys(SizeOf(ranking.input.dtype), [&]<typename Bits>() {
    if (ranking.takes_greatest()) return RunExtremes<Bits>(cpu, ranking, args);
    return (SuitsNetwork(ranking) ? RunNetwork<Bits> : RunSliding<Bits>)(cpu, ranking, args);
  });
}

}  // namespace gpulane
