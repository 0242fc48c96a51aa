// NumPy's broadcasting.
#pragma once

#include <limits>
#include <span>

#include "gpu/array/divisor.h"
#include "gpu/ops/contract.h"

namespace gpulane {

// The signature of a pass over `operands`, in the types that they have, that writes one result of
// each type in `results`.
absl::StatusOr<Signature> DescribeBroadcast(Operands operands, std::span<const DType> results);

// Finds an operand's element for each of the result's. Its offset is the result's index times
// step(), plus a term for each place where the axes that the operand has and lacks take turns.
class Broadcast {
 public:
  // It is `factor` times the number of whole periods before the index.
  struct Term {
    int64_t period = 1;
    int64_t factor = 0;
    // The same, where is_short().
    ShortDivisor short_period = ShortDivisor(1);
  };

  // The next `length` elements of the result read `offset`, `offset` + `step`, and so on.
  struct Stretch {
    int64_t offset;
    int64_t length;
    int step;
  };

  Broadcast() = default;
  // `result` is not empty.
  Broadcast(const Shape& operand, const Shape& result);

  // Whether the operand has as many elements as the result.
  GPULANE_HOST_DEVICE bool dense() const { return size_ == 0 && step_ == 1; }
  // Whether the result's indices fit 31 bits.
  GPULANE_HOST_DEVICE bool is_short() const { return is_short_; }

  // 1 if the operand has the result's last axis, and otherwise 0.
  GPULANE_HOST_DEVICE int step() const { return step_; }
  GPULANE_HOST_DEVICE int size() const { return size_; }
  GPULANE_HOST_DEVICE const Term& term(int at) const { return terms_[at]; }

  GPULANE_HOST_DEVICE Stretch From(int64_t index) const {
    Stretch stretch{index * step_, std::numeric_limits<int32_t>::max(), step_};
    GPULANE_ROLLED
    for (int at = 0; at < size_; ++at) {
      const Term& term = terms_[at];
      const int64_t periods =
          is_short_ ? term.short_period.Quotient(static_cast<int>(index)) : index / term.period;
      stretch.offset += periods * term.factor;
      if (at == 0) stretch.length = (periods + 1) * term.period - index;
    }
    return stretch;
  }

 private:
  // The shortest period first.
  Term terms_[kMaxRank - 1];
  uint8_t size_ = 0;
  uint8_t step_ = 1;
  bool is_short_ = true;
};

}  // namespace gpulane
