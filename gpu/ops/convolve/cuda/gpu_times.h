// How long the CUDA algorithms take, in picoseconds, which is how "auto" and "fft" choose. The
// figures are an H100's, from `tests/run bench sweep`. Only their ratios matter.
#pragma once

#include <optional>

#include "gpu/fft/block_layout.h"
#include "gpu/ops/convolve/overlap_save.h"

namespace gpulane {

// How long elements of a type take on some GPU, as multiples of float32's times.
struct Pace {
  Pace(DType type, int float64_slowness)
      : dtype(type),
        moving(SizeOf(type) / 4.0),
        computing(type == DType::kFloat64 ? float64_slowness : moving) {}

  DType dtype;
  double moving;
  double computing;
};

// A tile of "tiled" has 2^this outputs, in rows of at least a warp's, which then reads shared
// memory without bank conflicts.
inline constexpr int kTileBits = 10;
// The bits of its width: it is square, unless a flatter one leaves far less of itself unused.
int TileWidthBits(const Geometry& g);

double RegisterTime(const Geometry& g, Pace pace);
double SeparableTime(const Geometry& g, Pace pace);
double TiledTime(const Geometry& g, Pace pace);
double BasicTime(const Geometry& g, Pace pace);

// The most that a block of the fused kernel can hold in its registers: half of a multiprocessor's.
inline constexpr int kMaxFusedBytes = 128 << 10;

// An outer pass splits a block into 2^this rows, whose elements take half of a thread's registers.
constexpr int OuterPassBits(int element_size) { return element_size == 4 ? 5 : 4; }
// The innermost of several may be this short, so that any GPU has blocks of every size.
inline constexpr int kShortPassBits = 2;

// One way to do overlap-save.
struct FftChoice {
  // Whether one kernel does it all. Otherwise it goes in rounds.
  bool fused() const { return row_bits == blocks.bits(); }

  OverlapSave blocks;
  // A block of threads transforms 2^this elements.
  int row_bits;
  // How many interleaved channels a block of the fused kernel takes.
  int fused_channels;
  double time;
};

// The quickest that a GPU with this much shared memory for a block can run, if there is any.
std::optional<FftChoice> QuickestFft(const Geometry& g, Pace pace, int max_shared_bytes);

}  // namespace gpulane
