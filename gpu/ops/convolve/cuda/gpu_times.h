// How long the CUDA algorithms take, in picoseconds, which is how "auto" and "fft" choose. The
// figures are an H100's, from `tests/run bench sweep`. Only their ratios matter.
#pragma once

#include <optional>

#include "gpu/ops/convolve/overlap_save.h"

namespace gpulane {

double RegisterTime(const Geometry& g, DType dtype);
double SeparableTime(const Geometry& g, DType dtype);
double TiledTime(const Geometry& g, DType dtype);
double BasicTime(const Geometry& g, DType dtype);

// The most that a block of the fused kernel can hold in its registers: half of a multiprocessor's.
inline constexpr int kMaxFusedBytes = 128 << 10;

// One way to do overlap-save.
struct FftChoice {
  OverlapSave blocks;
  // How many interleaved channels a block of the fused kernel takes, or 0 for cuFFT.
  int fused_channels;
  double time;
};

// The quickest that a GPU with this much shared memory for a block can run, if there is any.
std::optional<FftChoice> QuickestFft(const Geometry& g, DType dtype, int max_shared_bytes,
                                     bool has_cufft);

}  // namespace gpulane
