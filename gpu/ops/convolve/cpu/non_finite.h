#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "gpu/ops/convolve/nan_windows.h"

namespace gpulane {

// The NaNs and infinities of one block, which are kept out of its transform and put back in its
// outputs. T is float or double.
template <typename T>
class NonFiniteSamples {
 public:
  // `blocks` outlives it.
  explicit NonFiniteSamples(const OverlapSave& blocks) : blocks_(blocks) {}

  static bool AllFinite(std::span<const T> block);

  // Takes note of the block's, and puts zeros in their places. It gives up, with false, if there
  // are so many infinities that the direct sum is quicker.
  bool TakeFrom(std::span<T> block);

  // Gives the outputs whose windows hold them the direct sum's values. `mask` is at its first tap.
  absl::Status PutInto(std::span<T> outputs, const T* mask, const KernelArgs& args);

 private:
  struct Infinity {
    int64_t at;
    T value;
  };

  void Add(const Infinity& infinity, std::span<T> outputs, const T* mask) const;
  void MarkNans(std::span<T> outputs);

  const OverlapSave& blocks_;
  // Empty if there is no NaN.
  std::vector<BitWord> nans_;
  std::vector<Infinity> infinities_;
};

}  // namespace gpulane
