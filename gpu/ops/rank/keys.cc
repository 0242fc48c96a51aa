#include "gpu/ops/rank/keys.h"

#include <cmath>

#include "gpu/array/convert.h"

namespace gpulane {

KeyCodec KeyCodec::For(DType dtype, Order order) {
  constexpr uint64_t kAll = ~uint64_t{0};
  const uint64_t sign = uint64_t{1} << (8 * SizeOf(dtype) - 1);
  const uint64_t reversal = order == Order::kAscending ? 0 : kAll;
  const uint64_t flips = (IsSigned(dtype) || IsInexact(dtype) ? sign : 0) ^ reversal;
  if (!IsInexact(dtype)) return {flips, flips, kAll, 0};
  uint64_t infinity = 0;
  const double number = HUGE_VAL;
  ConvertAll(DType::kFloat64, &number, dtype, &infinity, 1);
  return {flips, ~reversal, infinity, order == Order::kDescendingNanFirst ? 0 : kAll};
}

}  // namespace gpulane
