// Adds up doubles or integers, a vector at a time.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace gpulane {

// The compiler makes vectors of so many at once.
inline constexpr int64_t kSumLanes = 16;

// The sum of term(i) for each i below `count`.
template <typename Term>
auto SumAlongRow(int64_t count, Term term) {
  std::array<decltype(term(0)), kSumLanes> sums = {};
  int64_t done = 0;
  for (; done + kSumLanes <= count; done += kSumLanes) {
    for (int lane = 0; lane < kSumLanes; ++lane) sums[lane] += term(done + lane);
  }
  for (int lane = 0; done + lane < count; ++lane) sums[lane] += term(done + lane);
  for (int64_t half = kSumLanes / 2; half > 0; half /= 2) {
    for (int lane = 0; lane < half; ++lane) sums[lane] += sums[lane + half];
  }
  return sums[0];
}

// Calls take(column, the sum of term(row, column) over the rows, in their order) for each column.
template <typename Term, typename Take>
void SumDownColumns(int64_t rows, int64_t columns, Term term, Take take) {
  constexpr int64_t kAtOnce = 1024;
  std::array<decltype(term(0, 0)), kAtOnce> sums;
  for (int64_t first = 0; first < columns; first += kAtOnce) {
    const int64_t count = std::min(kAtOnce, columns - first);
    std::fill_n(sums.begin(), count, 0);
    for (int64_t row = 0; row < rows; ++row) {
      int64_t i = 0;
      for (; i + kSumLanes <= count; i += kSumLanes) {
        for (int lane = 0; lane < kSumLanes; ++lane) sums[i + lane] += term(row, first + i + lane);
      }
      for (; i < count; ++i) sums[i] += term(row, first + i);
    }
    for (int64_t i = 0; i < count; ++i) take(first + i, sums[i]);
  }
}

}  // namespace gpulane
