// Moves a batch of up to kCount neighbours between an array and the stack.
#pragma once

#include <algorithm>
#include <cstring>

#include "gpu/ops/transform/broadcast.h"

namespace gpulane {

// Writes the operand's elements for `count` positions from `first` on, and zeros up to kCount.
template <int kCount, typename Bits>
void GatherElements(const Bits* operand, const Broadcast& broadcast, int64_t first, int64_t count,
                    Bits* elements) {
  // Fewer elements do not repay a call.
  constexpr int kLeastToCopy = 8;
  if (count == kCount && broadcast.dense())
    return void(std::memcpy(elements, operand + first, kCount * sizeof(Bits)));
  for (int64_t i = 0; i < count;) {
    const Broadcast::Stretch stretch = broadcast.From(first + i);
    const int64_t end = std::min(count, i + stretch.length);
    const auto take = [&](auto length) {
      stretch.step == 0 ? std::fill_n(elements + i, length, operand[stretch.offset])
                        : std::copy_n(operand + stretch.offset, length, elements + i);
    };
    if (end - i == kCount) return take(kCount);
    if (end - i >= kLeastToCopy) {
      take(end - i);
      i = end;
    }
    for (int64_t at = stretch.offset; i < end; ++i, at += stretch.step) elements[i] = operand[at];
  }
  std::fill(elements + count, elements + kCount, Bits{});
}

template <int kCount, typename Bits>
void StoreElements(const Bits (&elements)[kCount], int64_t count, Bits* result) {
  // A copy of a known length needs no call.
  if (count == kCount) {
    std::memcpy(result, elements, sizeof elements);
  } else {
    std::copy_n(elements, count, result);
  }
}

}  // namespace gpulane
