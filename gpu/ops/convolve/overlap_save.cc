#include "gpu/ops/convolve/overlap_save.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/status_macros.h"

namespace gpulane {
namespace {

constexpr int kMinBits = 4;
// Kernels index a pair of blocks in 32 bits.
constexpr int kMaxBlockBits = 27;

// Blocks this long still fit a cache. Only a long mask gets longer ones.
constexpr int kCachedBits1d = 12;
constexpr int kCachedBits2d = 8;

int BitsFor(int64_t length) {
  return std::max(kMinBits, std::bit_width(static_cast<uint64_t>(length - 1)));
}

OverlapSave::Axis CutInto(const ConvolvedAxis& axis, int bits) {
  const int64_t step = (int64_t{1} << bits) - axis.taps + 1;
  return {bits, step, CeilDiv(axis.outputs, step)};
}

// The block length with the least work. Blocks go in groups of `together`.
OverlapSave::Axis Cheapest(const ConvolvedAxis& axis, int cached_bits, int together) {
  OverlapSave::Axis best;
  double least = std::numeric_limits<double>::infinity();
  for (int bits = BitsFor(axis.taps); bits <= std::max(cached_bits, BitsFor(axis.taps) + 2);
       ++bits) {
    const OverlapSave::Axis cut = CutInto(axis, bits);
    // Moving an element costs about as much as four stages of its transform.
    const double work =
        std::ldexp(static_cast<double>(RoundUp(cut.blocks, together)) * (bits + 4), bits);
    if (work < least) best = cut;
    least = std::min(least, work);
  }
  return best;
}

}  // namespace

absl::Status TooLargeForFft() {
  return InvalidArgument("takes blocks of up to 2^", kMaxBlockBits,
                         " elements, and this mask needs larger ones");
}

double OverlapSave::MostInTransform(const Geometry& g) {
  // The blocks of the fused CUDA kernels are smaller than this.
  constexpr int kFusedBits = 16;
  const auto most_bits = [](const ConvolvedAxis& axis, int cached_bits) {
    return std::max(cached_bits, BitsFor(axis.taps) + 2);
  };
  const int bits = g.two_dimensional ? most_bits(g.x, kCachedBits2d) + most_bits(g.y, kCachedBits2d)
                                     : most_bits(g.x, kCachedBits1d);
  return std::ldexp(2, std::max(bits, kFusedBits));
}

bool OverlapSave::Fits() const { return bits() <= kMaxBlockBits; }

OverlapSave::OverlapSave(const Geometry& geometry, int y_bits, int x_bits)
    : g_(geometry), y_(CutInto(g_.y, y_bits)), x_(CutInto(g_.x, x_bits)) {}

OverlapSave::OverlapSave(const Geometry& geometry)
    : g_(geometry), x_(Cheapest(g_.x, g_.two_dimensional ? kCachedBits2d : kCachedBits1d, 2)) {
  if (g_.two_dimensional) y_ = Cheapest(g_.y, kCachedBits2d, 1);
}

}  // namespace gpulane
