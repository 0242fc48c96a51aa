#pragma once

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/sort/sort.h"

namespace gpulane {

// Finds the elements that would be the first `kept` of each sorted line, without sorting.
class Selection {
 public:
  // Whether that is quicker than sorting everything.
  static bool Pays(AxisLayout layout, int64_t kept);

  // Takes its memory from `scratch`.
  Selection(AxisLayout layout, int64_t kept, ScratchCursor& scratch);

  // Gives their offsets, on the device: line by line, and within a line in their first order.
  absl::StatusOr<const int64_t*> Run(const CudaContext& cuda, const View& keys,
                                     bool descending) const;

  // What the kernels share.
  struct Threshold;
  struct Tally;
  struct Memory {
    AxisLayout layout;
    int64_t kept;
    int64_t tiles;
    Threshold* thresholds;
    unsigned long long* histograms;
    Tally* tallies;
    int64_t* offsets;
    // The least key of each run of each tile, or null if few runs could be ruled out by that.
    uint64_t* least;
  };

 private:
  Memory memory_;
};

}  // namespace gpulane
