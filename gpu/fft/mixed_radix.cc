#include "gpu/fft/mixed_radix.h"

#include <algorithm>

namespace gpulane {
namespace {

// A stage takes time in proportion to its radix. Past this, Bluestein's method is quicker.
constexpr int kLargestRadix = 61;

}  // namespace

std::optional<std::vector<int>> SmallFactors(int64_t length) {
  std::vector<int> factors;
  for (int factor = 2; factor <= kLargestRadix && length > 1; ++factor) {
    for (; length % factor == 0; length /= factor) factors.insert(factors.begin(), factor);
  }
  return length <= 1 ? std::optional(factors) : std::nullopt;
}

int64_t QuickLength(int64_t least) {
  int64_t best = 2 * std::max<int64_t>(least, 1);
  for (int64_t fives = 2; fives < best; fives *= 5) {
    for (int64_t threes = fives; threes < best; threes *= 3) {
      int64_t length = threes;
      while (length < least) length *= 2;
      best = std::min(best, length);
    }
  }
  return best;
}

}  // namespace gpulane
