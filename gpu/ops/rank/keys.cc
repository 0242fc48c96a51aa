#include "gpu/ops/rank/keys.h"

#include <cmath>

#include "gpu/array/convert.h"

namespace gpulane {

KeyCodec KeyCodec::For(DType dtype, Order order) {
  const uint64_t sign = uint64_t{1} << (8 * SizeOf(dtype) - 1);
  const uint64_t reversal = order == Order::kAscending ? 0 : ~uint64_t{0};
  if (!IsInexact(dtype)) return {0, IsSigned(dtype) ? sign : 0, reversal};
  uint64_t infinity = 0;
  const double number = HUGE_VAL;
  ConvertAll(DType::kFloat64, &number, dtype, &infinity, 1);
  const uint64_t nans_of_a_sign = sign - 1 - infinity;
  return {sign - 1,
          order == Order::kDescendingNanLast ? sign + nans_of_a_sign : sign - nans_of_a_sign,
          reversal};
}

}  // namespace gpulane
