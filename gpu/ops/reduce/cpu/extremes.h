// Finds where the least keys of a row or of some columns are, a vector at a time.
#pragma once

#include <algorithm>
#include <bit>
#include <limits>
#include <type_traits>

#include "gpu/device/cpu/vectors.h"
#include "gpu/ops/reduce/reducers.h"

namespace gpulane {

// Keys in the order of a LoadKey's. They are signed, since only such vectors can be compared in one
// step, and come from the bits alone, since a processor may have no arithmetic on narrow floats.
template <typename T>
class SignedKeys {
 public:
  using Key = std::make_signed_t<OrderKey<T>>;
  static constexpr Key kLast = std::numeric_limits<Key>::max();
  static constexpr Key kFirst = std::numeric_limits<Key>::min();

  explicit SignedKeys(const LoadKey<T>& load)
      : flips_((load.largest ? -1 : 0) ^ (kIsInexact<T> || std::is_signed_v<T> ? 0 : kFirst)),
        of_nan_(load.input.skip_nan ? kLast : kFirst) {}

  // Of as many elements as a vector has.
  Vector<Key> From(const T* first) const {
    const auto bits = LoadVector(reinterpret_cast<const Key*>(first));
    if constexpr (kIsInexact<T>) {
      const Vector<Key> magnitude = bits & kLast;
      return magnitude > Infinity() ? of_nan_ : (bits < 0 ? -magnitude : magnitude) ^ flips_;
    } else if constexpr (std::is_same_v<T, Bool>) {
      return -(bits != 0) ^ flips_;
    } else {
      return bits ^ flips_;
    }
  }

 private:
  static constexpr Key Infinity() {
    if constexpr (std::is_floating_point_v<T>) {
      return std::bit_cast<Key>(std::numeric_limits<T>::infinity());
    } else {
      return T::kInfinity;
    }
  }

  Key flips_;
  Key of_nan_;
};

template <typename T>
inline constexpr int kKeyLanes = kLanes<OrderKey<T>>;

// The first position that has the least key, in a row of at least kKeyLanes<T> elements.
template <typename T>
int64_t PositionOfLeast(SignedKeys<T> keys, const T* row, int64_t length) {
  using Key = SignedKeys<T>::Key;
  constexpr int kWidth = kKeyLanes<T>;
  constexpr int64_t kStretch = int64_t{16} * kWidth;
  const int64_t last = length - kWidth;
  const auto lesser = [](Vector<Key> a, Vector<Key> b) { return b < a ? b : a; };

  // Only the stretch that has it is read twice. The last may overlap the one before it.
  Key least = SignedKeys<T>::kLast;
  int64_t at = 0;
  for (int64_t first = 0; first < length; first += kStretch) {
    Vector<Key> lanes = keys.From(row + std::min(first, last));
    if (first + kStretch <= length) {
#pragma GCC unroll 16
      for (int i = kWidth; i < kStretch; i += kWidth)
        lanes = lesser(lanes, keys.From(row + first + i));
    } else {
      for (int64_t i = first + kWidth; i < length; i += kWidth)
        lanes = lesser(lanes, keys.From(row + std::min(i, last)));
    }
    if (!AnyLane(lanes < least)) continue;
    least = LeastOfLanes<Key>(lanes);
    at = first;
  }
  for (;; at += kWidth) {
    const Vector<Key> lanes = keys.From(row + std::min(at, last));
    if (!AnyLane(lanes == least)) continue;
    for (int lane = 0;; ++lane) {
      if (lanes[lane] == least) return std::min(at, last) + lane;
    }
  }
}

// Each lane keeps its least key, and the first row that has it.
template <typename T>
class LeastInLanes {
 public:
  static constexpr int kMaxLanes = 1024;
  // A row's number has to fit a byte.
  static constexpr int kMaxRows = 256;

  // Each row has `lanes` elements, at least kKeyLanes<T>, and the next is `stride` further on.
  LeastInLanes(SignedKeys<T> keys, const T* first, int lanes, int rows, int64_t stride) {
    constexpr int kRowsAtOnce = 8;
    std::fill_n(least_, lanes, SignedKeys<T>::kLast);
    std::fill_n(rows_, lanes, 0);
    for (int begin = 0; begin < rows; begin += kRowsAtOnce) {
      for (int done = 0; done < lanes; done += kKeyLanes<T>) {
        // The last step may take some lanes again, which changes nothing.
        const int lane = std::min(done, lanes - kKeyLanes<T>);
        Vector<Key> least = LoadVector(least_ + lane);
        Vector<Row> where = LoadVector(rows_ + lane);
        Vector<Row> number = Vector<Row>{} + static_cast<Row>(begin);
        for (int row = begin; row < std::min(begin + kRowsAtOnce, rows); ++row, number += 1) {
          const Vector<Key> next = keys.From(first + row * stride + lane);
          where = next < least ? number : where;
          least = next < least ? next : least;
        }
        StoreVector(least_ + lane, least);
        StoreVector(rows_ + lane, where);
      }
    }
  }

  // So many lanes `in_row`, `columns` apart from `first` on, are rows of one column. This gives the
  // first of all of its rows that has the least key.
  int RowOfLeast(int first, int columns, int in_row) const {
    if (in_row == 1) return rows_[first];
    std::pair<Key, int> least = {SignedKeys<T>::kLast, std::numeric_limits<int>::max()};
    for (int i = 0, lane = first; i < in_row; ++i, lane += columns)
      least = std::min(least, {least_[lane], static_cast<int>(rows_[lane]) * in_row + i});
    return least.second;
  }

 private:
  using Key = SignedKeys<T>::Key;
  using Row = OrderKey<T>;

  Key least_[kMaxLanes];
  Row rows_[kMaxLanes];
};

}  // namespace gpulane
