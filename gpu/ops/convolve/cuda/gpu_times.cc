#include "gpu/ops/convolve/cuda/gpu_times.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <ranges>

#include "gpu/ops/convolve/separable.h"

namespace gpulane {
namespace {

constexpr double kLaunch = 4e6;

// Reading and writing one float32.
constexpr double kCopy = 2.75;

// A block of the register kernels, however little it does.
constexpr double kBlock = 600;
// In one dimension, of float32.
constexpr int kOutputsOfThread = 20;

// With fewer, "tiled" leaves multiprocessors idle and takes no less time.
constexpr double kFillingOutputs = 135e3;

// The fused kernels' blocks have 2^10 elements and up. The larger they are, the fewer share a
// multiprocessor, and the less of their waiting for memory is hidden.
struct FusedCosts {
  // For an element of a block, where arithmetic is the limit.
  double arithmetic;
  // Otherwise, for that and for an output.
  double element;
  double output;
};
constexpr int kMinFusedBits = 10;
constexpr std::array<FusedCosts, 5> kFusedCosts = {
    {{4.8, 2.35, 1.9}, {4.9, 3.0, 1.76}, {5.1, 2.95, 2.23}, {5.5, 3.9, 2.0}, {6.4, 2.4, 3.85}}};

// For an element of an outer pass, where memory is the limit and where arithmetic is.
constexpr double kOuterPass = 5.5;
constexpr double kOuterArithmetic = 1.2;
constexpr double kRoundsLaunches = 14;
constexpr int kMaxRoundsBits = 28;

// One multiply-add of float32, where nothing else holds it up.
constexpr double kProduct = 0.033;

// How much slower arithmetic is than on a GPU where a type's width decides its time.
double Slowness(Pace pace) { return pace.computing / pace.moving; }

double Outputs(const Geometry& g, int rows = 1, int columns = 1) {
  return static_cast<double>(g.planes()) * static_cast<double>(RoundUp(g.y.outputs, rows)) *
         static_cast<double>(RoundUp(g.x.outputs, columns));
}

double TiledOutputs(const Geometry& g, int width_bits) {
  return Outputs(g, 1 << (kTileBits - width_bits), 1 << width_bits);
}

double Taps(const Geometry& g) { return static_cast<double>(g.y.taps * g.x.taps); }

double Elements(const OverlapSave& blocks) {
  return static_cast<double>(blocks.pairs()) * static_cast<double>(blocks.size());
}

// A block that takes only some of the channels uses part of each sector, or of each cache line.
double ScatteredTime(const Geometry& g, int channels, Pace pace) {
  const auto sharing = [&](int bytes) {
    return static_cast<double>(
        CeilDiv(std::min<int64_t>(g.inner, bytes / SizeOf(pace.dtype)), channels));
  };
  return sharing(128) == 1 ? 0
                           : Outputs(g) * std::max(3.4 + 0.75 * sharing(32), 1.25 * sharing(128));
}

double FusedTime(const OverlapSave& blocks, int channels, Pace pace) {
  const Geometry& g = blocks.geometry();
  const auto elements_of_block = static_cast<uint64_t>(blocks.size() * channels);
  const FusedCosts& costs = kFusedCosts[std::bit_width(elements_of_block - 1) - kMinFusedBits];
  const double elements = Elements(blocks) * static_cast<double>(RoundUp(g.inner, channels)) /
                              static_cast<double>(std::max<int64_t>(g.inner, 1)) +
                          static_cast<double>(g.channels * blocks.size());
  // Three channels leave a quarter of the threads' room unused.
  const double fused =
      (channels == 3 ? 1.15 : 1) * std::max(costs.arithmetic * Slowness(pace) * elements,
                                            costs.element * elements + costs.output * Outputs(g));

  const double scattered = ScatteredTime(g, channels, pace);
  return 3 * kLaunch +
         pace.moving * (std::max(fused, scattered) + 0.1 * std::min(fused, scattered));
}

double RoundsTime(const OverlapSave& blocks, int row_bits, Pace pace) {
  const Geometry& g = blocks.geometry();
  const FusedCosts& rows = kFusedCosts[row_bits - kMinFusedBits];
  const int passes =
      2 * static_cast<int>(CeilDiv(blocks.bits() - row_bits, OuterPassBits(SizeOf(pace.dtype))));
  const double element = passes * std::max(kOuterPass, kOuterArithmetic * Slowness(pace)) +
                         std::max(rows.arithmetic * Slowness(pace), rows.element + 2 * rows.output);
  const double elements = Elements(blocks) + static_cast<double>(g.channels * blocks.size());
  return kRoundsLaunches * kLaunch * static_cast<double>(g.channels) +
         pace.moving * (element * elements + ScatteredTime(g, 1, pace));
}

// How many interleaved channels a block of threads can transform at once.
int64_t RoomFor(int bits, DType dtype, int max_shared_bytes) {
  const int size = 2 * SizeOf(dtype);
  if (bits > MaxBlockBits(size)) return 0;
  // The channels lie up to 128 bytes apart.
  return std::min(kMaxFusedBytes / (size << bits),
                  max_shared_bytes / (size * BlockSharedNumbers(bits) + 128));
}

// Calls visit() with each shape of 2^`bits` elements that holds the mask. A block is one row, or
// has at least as many rows as a thread has elements.
template <typename Visitor>
void ForEachShape(const Geometry& g, int bits, int radix_bits, Visitor visit) {
  for (int x_bits = bits; x_bits >= 4; x_bits = std::min(x_bits - 1, bits - radix_bits)) {
    if (g.x.taps > 1 << x_bits || g.y.taps > 1 << (bits - x_bits)) continue;
    const OverlapSave blocks(g, bits - x_bits, x_bits);
    if (blocks.pairs() <= std::numeric_limits<int32_t>::max()) visit(blocks);
  }
}

}  // namespace

int TileWidthBits(const Geometry& g) {
  if (!g.two_dimensional) return kTileBits;
  constexpr int kSquare = kTileBits / 2;
  // For each halving of the height, which leaves the halo a larger share.
  constexpr double kFlattening = 1.15;
  return std::ranges::min(std::views::iota(kSquare, kTileBits + 1), {}, [&](int bits) {
    return TiledOutputs(g, bits) * std::pow(kFlattening, bits);
  });
}

double RegisterTime(const Geometry& g, Pace pace) {
  const double products = Slowness(pace) * Taps(g);
  double each = g.two_dimensional ? 0.95 + 0.034 * products : 0.75 + kProduct * products;
  // Where memory and arithmetic take about as long, neither hides the other completely.
  if (pace.dtype == DType::kFloat32)
    each = std::max(each, 2.3 + (g.two_dimensional ? 0.0195 : 0.0155) * Taps(g));
  const double outputs = g.two_dimensional ? Outputs(g, 8, 32) : Outputs(g, 1, kOutputsOfThread);
  // With a mask for each channel, each launch moves all of the sectors.
  const auto launches = static_cast<double>(g.channels);
  const double work = pace.moving * outputs * (g.inner > 1 ? 1.15 : 1) *
                      std::max(each, kCopy * std::min(launches, 8.0));
  // A block has only one image of the batch.
  const auto blocks =
      static_cast<double>(g.two_dimensional ? g.outer * g.middle * CeilDiv(g.inner, 4) : 0);
  return kLaunch * launches + std::max(work, kBlock * blocks * launches);
}

double SeparableTime(const Geometry& g, Pace pace) {
  const Passes passes(g);
  // Measured against the FFT, which is what it competes with.
  constexpr double kPairing = 0.88;
  return kPairing * (RegisterTime(passes.down, pace) + RegisterTime(passes.across, pace));
}

double TiledTime(const Geometry& g, Pace pace) {
  const double outputs = TiledOutputs(g, TileWidthBits(g));
  const double tap = std::max(0.16, 1.1 * kProduct * Slowness(pace));
  return kLaunch + pace.moving * std::max(outputs, kFillingOutputs) * (7 + tap * Taps(g));
}

double BasicTime(const Geometry& g, Pace pace) {
  const double tap = std::max(g.two_dimensional ? 1.1 : 0.35, 1.2 * kProduct * Slowness(pace));
  return kLaunch + pace.moving * std::max(Outputs(g), kFillingOutputs / 2) * (14 + tap * Taps(g));
}

std::optional<FftChoice> QuickestFft(const Geometry& g, Pace pace, int max_shared_bytes) {
  std::optional<FftChoice> best;
  const auto consider = [&](const FftChoice& choice) {
    if (!best || choice.time < best->time) best = choice;
  };
  const auto room = [&](int bits) { return RoomFor(bits, pace.dtype, max_shared_bytes); };
  for (int bits = kMinFusedBits; room(bits) > 0; ++bits) {
    ForEachShape(g, bits, BlockRadixBits(bits), [&](const OverlapSave& blocks) {
      for (const int channels : {1, 2, 3, 4, 8}) {
        if (channels <= std::min(room(bits), g.inner))
          consider({blocks, bits, channels, FusedTime(blocks, channels, pace)});
      }
    });
  }
  // Rounds could gain nothing then.
  if (best && best->time < kRoundsLaunches * kLaunch + kOuterPass * pace.moving * Outputs(g))
    return best;
  if (!OverlapSave(g).Fits()) return best;

  const int outer = OuterPassBits(SizeOf(pace.dtype));
  const int most = std::min(kMaxRoundsBits, std::ilogb(OverlapSave::MostInTransform(g) / 2));
  for (int row_bits = kMinFusedBits; room(row_bits) > 0; ++row_bits) {
    for (int bits = row_bits + outer; bits <= most; ++bits) {
      if (const int rest = (bits - row_bits) % outer; rest != 0 && rest != kShortPassBits) continue;
      ForEachShape(g, bits, outer, [&](const OverlapSave& blocks) {
        consider({blocks, row_bits, 1, RoundsTime(blocks, row_bits, pace)});
      });
    }
  }
  return best;
}

}  // namespace gpulane
