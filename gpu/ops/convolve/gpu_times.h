// How long the CUDA algorithms take, in picoseconds, which is how "auto" and "fft" choose. The
// figures are an H100's, from `run bench sweep`. Only their ratios matter.
#pragma once

#include <optional>

#include "gpu/ops/convolve/overlap_save.h"

namespace gpulane {

double RegisterTime(const Geometry& g, DType dtype);
double SeparableTime(const Geometry& g, DType dtype);
double TiledTime(const Geometry& g, DType dtype);
double BasicTime(const Geometry& g, DType dtype);

// One way to do overlap-save: in a single kernel, or on cuFFT.
struct FftWay {
  OverlapSave blocks;
  bool fused;
  double time;
};

// The quickest that a GPU with this much shared memory for a block can run, if there is any.
std::optional<FftWay> QuickestFft(const Geometry& g, DType dtype, int max_shared_bytes,
                                  bool has_cufft);

}  // namespace gpulane
