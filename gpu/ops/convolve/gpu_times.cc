#include "gpu/ops/convolve/gpu_times.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>

#include "gpu/ops/convolve/separable.h"

namespace gpulane {
namespace {

constexpr double kLaunch = 4e6;

// Reading and writing one float32.
constexpr double kCopy = 2.75;

// The fused kernels have blocks of 2^10 elements and up. These are their times for an element.
constexpr int kMinFusedBits = 10;
constexpr std::array kFusedElement = {6.3, 6.3, 6.5, 7.5, 9.5};

double Width(DType dtype) { return SizeOf(dtype) / 4.0; }

double Outputs(const Geometry& g, int rows = 1, int columns = 1) {
  return static_cast<double>(g.planes()) * static_cast<double>(RoundUp(g.y.outputs, rows)) *
         static_cast<double>(RoundUp(g.x.outputs, columns));
}

double Taps(const Geometry& g) { return static_cast<double>(g.y.taps * g.x.taps); }

double Elements(const OverlapSave& blocks) {
  return static_cast<double>(blocks.pairs()) * static_cast<double>(blocks.size());
}

double FusedTime(const OverlapSave& blocks, DType dtype) {
  const Geometry& g = blocks.geometry();
  const double element = kFusedElement[blocks.y().bits + blocks.x().bits - kMinFusedBits];
  // A block reads one channel, and so only part of each 32-byte sector.
  const double scattered = 1 + 0.3 * static_cast<double>(std::min<int64_t>(g.inner, 8) - 1);
  const auto masks = static_cast<double>(g.channels * blocks.size());
  return 3 * kLaunch + Width(dtype) * scattered *
                           std::max(element * (Elements(blocks) + masks), kCopy * Outputs(g));
}

double CufftTime(const OverlapSave& blocks, DType dtype) {
  return 10 * kLaunch * static_cast<double>(blocks.geometry().channels) +
         30 * Width(dtype) * Elements(blocks);
}

}  // namespace

double RegisterTime(const Geometry& g, DType dtype) {
  const double each = g.two_dimensional ? 1.0 + 0.036 * Taps(g) : 0.75 + 0.033 * Taps(g);
  const double outputs = g.two_dimensional ? Outputs(g, 8, 32) : Outputs(g);
  // With a mask for each channel, each launch moves all of the sectors.
  const auto launches = static_cast<double>(g.channels);
  return kLaunch * launches + Width(dtype) * outputs * (g.inner > 1 ? 1.15 : 1) *
                                  std::max(each, kCopy * std::min(launches, 8.0));
}

double SeparableTime(const Geometry& g, DType dtype) {
  const Passes passes(g);
  return RegisterTime(passes.down, dtype) + RegisterTime(passes.across, dtype);
}

double TiledTime(const Geometry& g, DType dtype) {
  const double outputs = g.y.outputs > 8 ? Outputs(g, 32, 32) : Outputs(g, 1, 1024);
  return kLaunch + Width(dtype) * outputs * (5 + 0.25 * Taps(g));
}

double BasicTime(const Geometry& g, DType dtype) {
  return kLaunch + Width(dtype) * Outputs(g) * (10 + 1.2 * Taps(g));
}

std::optional<FftWay> QuickestFft(const Geometry& g, DType dtype, int max_shared_bytes,
                                  bool has_cufft) {
  std::optional<FftWay> best;
  const auto consider = [&](const FftWay& way) {
    if (!best || way.time < best->time) best = way;
  };
  if (const char* knob = getenv("X_BITS"); knob && *knob) {  // KNOB
    const int v = atoi(knob);                                // KNOB
    return v ? FftWay{OverlapSave(g, v / 100, v % 100), true, 0}
             : FftWay{OverlapSave(g), false, 0};  // KNOB
  }  // KNOB
  if (const OverlapSave blocks(g); has_cufft && blocks.FitsLibraries())
    consider({blocks, false, CufftTime(blocks, dtype)});

  for (int bits = kMinFusedBits; bits <= (dtype == DType::kFloat32 ? 14 : 12); ++bits) {
    // With its padding.
    if ((2 * SizeOf(dtype) << bits) / 16 * 17 > max_shared_bytes) break;
    // A block is one row, or has rows of at most as many elements as there are threads.
    for (int x_bits = bits; x_bits >= 4;
         x_bits = std::min(x_bits - 1, bits - (bits > 12 ? 5 : 4))) {
      if (g.x.taps > 1 << x_bits || g.y.taps > 1 << (bits - x_bits)) continue;
      const OverlapSave blocks(g, bits - x_bits, x_bits);
      if (blocks.pairs() <= std::numeric_limits<int32_t>::max())
        consider({blocks, true, FusedTime(blocks, dtype)});
    }
  }
  return best;
}

}  // namespace gpulane
