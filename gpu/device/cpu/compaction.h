#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <numeric>
#include <vector>

#include "gpu/array/host_device.h"
#include "gpu/device/cpu/context.h"
#include "gpu/device/cpu/vectors.h"

namespace gpulane {

// Numbers the positions below `count` for which chosen(position) holds, in parallel.
template <typename Predicate>
class Compaction {
 public:
  Compaction(const CpuContext& cpu, int64_t count, Predicate chosen)
      : cpu_(cpu), count_(count), chosen_(chosen), before_(CeilDiv(count, kPiece) + 1) {
    ForPieces([&](int64_t piece, int64_t begin, int64_t end) {
      Vectorized([&] {
        int64_t found = 0;
        for (int64_t i = begin; i < end; i += kWord) found += std::popcount(ChosenFrom(i, end));
        before_[piece + 1] = found;
      });
    });
    std::partial_sum(before_.begin(), before_.end(), before_.begin());
  }

  int64_t total() const { return before_.back(); }

  // Calls visit(position, whether it is chosen, how many before it are) for every position.
  template <typename Visitor>
  void Visit(Visitor visit) const {
    ForPieces([&](int64_t piece, int64_t begin, int64_t end) {
      for (int64_t i = begin, before = before_[piece]; i < end; ++i) {
        const bool chosen = chosen_(i);
        visit(i, chosen, before);
        before += chosen ? 1 : 0;
      }
    });
  }

  // Calls visit(position, how many before it are chosen) for those that are.
  template <typename Visitor>
  void VisitChosen(Visitor visit) const {
    ForPieces([&](int64_t piece, int64_t begin, int64_t end) {
      Vectorized([&] {
        const Visitor own = visit;
        int64_t before = before_[piece];
        const int64_t after = before_[piece + 1];
        for (int64_t i = begin; before < after; i += kWord) {
          for (uint64_t rest = ChosenFrom(i, end); rest != 0; rest &= rest - 1)
            own(i + std::countr_zero(rest), before++);
        }
      });
    });
  }

 private:
  static constexpr int64_t kPiece = CpuContext::kGrain;
  static constexpr int kWord = 64;

  // A bit for each of the next kWord positions that lie before `end`.
  uint64_t ChosenFrom(int64_t first, int64_t end) const {
    std::array<uint8_t, kWord> flags = {};
    // The compiler makes vectors only of a loop whose length it knows.
    if (first + kWord <= end) {
      for (int i = 0; i < kWord; ++i) flags[i] = chosen_(first + i);
    } else {
      for (int i = 0; first + i < end; ++i) flags[i] = chosen_(first + i);
    }
    // The product has the lowest bits of eight bytes side by side in its highest.
    uint64_t bits = 0;
    const auto eights = std::bit_cast<std::array<uint64_t, kWord / 8>>(flags);
    for (int i = 0; i < kWord / 8; ++i) bits |= (eights[i] * 0x0102040810204080 >> 56) << (8 * i);
    return bits;
  }

  template <typename Body>
  void ForPieces(Body body) const {
    cpu_.ForEach(
        {0, std::ssize(before_) - 1},
        [&](int64_t piece, int64_t last) {
          for (; piece < last; ++piece)
            body(piece, piece * kPiece, std::min(count_, (piece + 1) * kPiece));
        },
        /*grain=*/1);
  }

  const CpuContext& cpu_;
  const int64_t count_;
  const Predicate chosen_;
  std::vector<int64_t> before_;
};

}  // namespace gpulane
