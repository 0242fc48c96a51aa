#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

#include "gpu/array/host_device.h"
#include "gpu/device/cpu/context.h"

namespace gpulane {

// Numbers the positions below `count` for which chosen(position) holds, in parallel.
template <typename Predicate>
class Compaction {
 public:
  Compaction(const CpuContext& cpu, int64_t count, Predicate chosen)
      : cpu_(cpu), count_(count), chosen_(chosen), before_(CeilDiv(count, kPiece) + 1) {
    ForPieces([&](int64_t piece, int64_t begin, int64_t end) {
      int64_t found = 0;
      for (int64_t i = begin; i < end; ++i) found += chosen_(i) ? 1 : 0;
      before_[piece + 1] = found;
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

 private:
  static constexpr int64_t kPiece = CpuContext::kGrain;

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
