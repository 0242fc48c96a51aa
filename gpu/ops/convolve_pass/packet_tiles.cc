#include "gpu/ops/convolve_pass/packet_tiles.h"

#include <algorithm>
#include <limits>

namespace gpulane {
namespace {

constexpr int kPacket = PacketTiles::kPacket;
constexpr int64_t kMaxSpacing = 4;
// A longer mask is quicker by FFT, even with the passes around that.
constexpr int64_t kMaxTaps = 64;
constexpr int kMaxReadForOnePass = 12;
// The ends of a row are slow. That matters unless the launches take longer than the passes.
constexpr int64_t kLeastColumns = 2048;
constexpr int64_t kMostForAnyColumns = 1 << 20;
// Positions are counted in 32 bits.
constexpr int64_t kTooMany = 1 << 30;
// Fewer threads would read less than a cache line of each row.
constexpr int kLeastAbreast = 8;

// A convolution as one of images with interleaved channels.
struct Images {
  explicit Images(const Geometry& g) : groups(g.groups), y(g.y), x(g.x), spacing(g.inner) {
    if (g.two_dimensional) return;
    if (g.inner <= kMaxSpacing) {
      y = {.length = g.outer, .outputs = g.outer, .window = g.groups};
      groups = {0, 1};
    } else {
      y = g.x;
      x = {.length = g.inner, .outputs = g.inner, .window = {0, g.inner}};
      spacing = 1;
    }
  }

  // The columns from the start of a packet to the first tap of the window that begins in it.
  int lead() const { return static_cast<int>(x.origin * spacing & (kPacket - 1)); }
  int64_t last_tap() const { return lead() + (x.taps - 1) * spacing; }
  // The packets past its own that a packet of outputs reads of each row.
  int64_t halo() const { return CeilDiv(last_tap(), kPacket); }

  Range groups;
  ConvolvedAxis y;
  ConvolvedAxis x;
  int64_t spacing;
};

PacketTiles::Axis AxisOf(const ConvolvedAxis& axis, int64_t spacing) {
  const auto columns = [&](int64_t samples) { return static_cast<int>(samples * spacing); };
  return {columns(axis.length), columns(axis.outputs), columns(axis.origin),
          columns(axis.window.begin), columns(axis.window.end)};
}

void Divide(PacketTiles::Axis& axis, int64_t wanted, int most_inputs, int64_t halo) {
  const int64_t tiles = CeilDiv(wanted, most_inputs - halo);
  axis.tiles = ShortDivisor(static_cast<int>(tiles));
  axis.tile_outputs = static_cast<int>(CeilDiv(wanted, tiles));
  axis.tile_inputs = axis.tile_outputs + static_cast<int>(halo);
}

}  // namespace

bool PacketTiles::Suit(const Geometry& g, int passes) {
  const Images images(g);
  const auto count = [&](int64_t ConvolvedAxis::* length) {
    return g.planes() * (g.y.*length) * (g.x.*length);
  };
  const int64_t inputs = count(&ConvolvedAxis::length);
  const int64_t outputs = count(&ConvolvedAxis::outputs);
  const bool fits = g.channels == 1 && g.middle == 1 && images.spacing <= kMaxSpacing &&
                    std::min(inputs, outputs) >= kPacket && std::max(inputs, outputs) < kTooMany;
  const int most_read = passes > 1 || images.y.taps == 1 ? kMaxPacketsRead : kMaxReadForOnePass;
  return fits && g.y.taps * g.x.taps <= kMaxTaps &&
         images.y.taps * (1 + images.halo()) <= most_read &&
         (images.x.length * images.spacing >= kLeastColumns || inputs <= kMostForAnyColumns);
}

PacketTiles::PacketTiles(const Geometry& g, const float* mask) : boundary(g.boundary) {
  const Images images(g);
  first_image = static_cast<int>(images.groups.begin);
  spacing = static_cast<int>(images.spacing);
  rows = AxisOf(images.y, 1);
  columns = AxisOf(images.x, spacing);
  columns.origin -= images.lead();

  mask_rows = static_cast<int>(images.y.taps);
  mask_packets = static_cast<int>(images.last_tap() / kPacket + 1);
  for (int x = 0; x < images.x.taps; ++x) {
    const int column = images.lead() + x * spacing;
    taps[column / 32] |= 1U << column % 32;
    for (int y = 0; y < mask_rows; ++y) {
      weights[y * mask_packets + column / kPacket][column % kPacket] =
          mask[g.mask_first + y * images.y.mask_stride + x * images.x.mask_stride];
    }
  }

  // The shape that takes the fewest tiles, and of equals the widest.
  const int64_t packets = CeilDiv(columns.end, kPacket) - columns.begin / kPacket;
  const bool stacked = mask_rows > 1;
  const int own_rows = stacked ? kPacketsOfThread : 1;
  const int own_columns = kPacketsOfThread / own_rows;
  const auto shape = [&](int most_abreast) {
    const int widest = most_abreast * own_columns;
    if (widest <= images.halo() || kThreads / most_abreast * own_rows < mask_rows)
      return std::numeric_limits<int64_t>::max();
    Divide(columns, packets, widest, images.halo());
    abreast = ShortDivisor(static_cast<int>(CeilDiv(columns.tile_inputs, own_columns)));
    Divide(rows, rows.end - rows.begin, kThreads / abreast.value() * own_rows, mask_rows - 1);
    return int64_t{rows.tiles.value()} * columns.tiles.value();
  };
  int best = kThreads;
  for (int most = kThreads / 2; most >= kLeastAbreast; most /= 2) {
    if (shape(most) < shape(best)) best = most;
  }
  blocks = images.groups.size() * shape(best);
  rows.step = stacked ? 1 : 0;
  columns.step = stacked ? 0 : abreast.value();
}

}  // namespace gpulane
