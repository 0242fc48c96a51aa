// Finds where the least keys of some columns are, a vector at a time.
#pragma once

#include <algorithm>
#include <bit>
#include <limits>

#include "gpu/ops/reduce/reducers.h"

namespace gpulane {

// Each lane keeps its least key, and the first row that has it.
template <typename T>
class LeastInLanes {
 public:
  // The compiler makes vectors of so many at once.
  static constexpr int kStep = 32;
  static constexpr int kMaxLanes = kStep * kStep;

  // The keys are in the order of `load`'s.
  LeastInLanes(const LoadKey<T>& load, int lanes)
      : reversal_(load.largest ? kLargestKey<T> : 0), of_nan_(load.input.skip_nan ? kLargest : 0) {
    std::fill_n(keys_, lanes, kLargest);
    std::fill_n(rows_, lanes, 0);
  }

  // Rows come in their order, and count in 16 bits.
  void Take(const T* elements, int lanes, int row) {
    if (lanes < kStep) {
      for (int lane = 0; lane < lanes; ++lane) Take(KeyOf(elements[lane]), lane, row);
      return;
    }
    for (int done = 0; done < lanes; done += kStep) {
      // The last step may take some lanes again, which changes nothing.
      const int first = std::min(done, lanes - kStep);
      Word keys[kStep];
      for (int i = 0; i < kStep; ++i) keys[i] = KeyOf(elements[first + i]);
      for (int i = 0; i < kStep; ++i) Take(keys[i], first + i, row);
    }
  }

  // The lanes `first`, `first` + `columns` and so on below `lanes` are rows of one column. This
  // gives the first of all of its rows that has the least key.
  int RowOfLeast(int first, int columns, int lanes) const {
    std::pair<Word, int> least = {kLargest, std::numeric_limits<int>::max()};
    const int in_row = lanes / columns;
    for (int i = 0, lane = first; i < in_row; ++i, lane += columns)
      least = std::min(least, {keys_[lane], static_cast<int>(rows_[lane]) * in_row + i});
    return least.second;
  }

 private:
  using Word = Unsigned<std::max<int>(sizeof(T), 2)>;
  static constexpr Word kLargest = kLargestKey<T>;

  // From the bits alone, since a processor may have no arithmetic on narrow floats.
  Word KeyOf(T element) const {
    if constexpr (kIsInexact<T>) {
      const auto bits = std::bit_cast<Word>(element);
      const auto magnitude = static_cast<Word>(bits & ~kSignBit<T>);
      const auto key =
          static_cast<Word>(bits == magnitude ? kSignBit<T> + magnitude : kSignBit<T> - magnitude);
      return magnitude > Infinity() ? of_nan_ : static_cast<Word>(key ^ reversal_);
    } else {
      return static_cast<Word>(ToOrderKey(element, false) ^ reversal_);
    }
  }

  static constexpr Word Infinity() {
    if constexpr (std::is_floating_point_v<T>) {
      return std::bit_cast<Word>(std::numeric_limits<T>::infinity());
    } else {
      return T::kInfinity;
    }
  }

  void Take(Word key, int lane, int row) {
    rows_[lane] = key < keys_[lane] ? static_cast<Word>(row) : rows_[lane];
    keys_[lane] = std::min(key, keys_[lane]);
  }

  Word reversal_;
  Word of_nan_;
  Word keys_[kMaxLanes];
  Word rows_[kMaxLanes];
};

}  // namespace gpulane
