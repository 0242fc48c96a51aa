#include "gpu/ops/convolve/separable.h"

#include <cmath>
#include <limits>
#include <tuple>

#include "base/status_macros.h"

namespace gpulane {
namespace {

// An outer product that was rounded tap by tap is this near to that of one of its rows and one of
// its columns, in units of epsilon.
constexpr double kTolerance = 2;

// Each addition of either pass can lose 2^-24 of a float32 sum, and all together must stay under
// 1e-5.
constexpr int64_t kMaxTapsOfPasses = 156;

int SignOf(long double value) { return value > 0 ? 1 : value < 0 ? -1 : 0; }

struct Norms {
  void Add(long double value) {
    l1 += std::abs(value);
    l2_squared += value * value;
  }

  long double l1 = 0;
  long double l2_squared = 0;
};

template <typename T>
absl::StatusOr<Factors> FactorizeAs(const Geometry& g, const T* mask) {
  const auto tap = [&](int64_t y, int64_t x) -> long double {
    return mask[g.mask_first + y * g.y.mask_stride + x * g.x.mask_stride];
  };
  const int64_t count = g.y.taps * g.x.taps;
  int64_t row = 0;
  int64_t column = 0;
  for (int64_t y = 0; y < g.y.taps; ++y) {
    for (int64_t x = 0; x < g.x.taps; ++x) {
      if (std::abs(tap(y, x)) > std::abs(tap(row, column))) std::tie(row, column) = std::pair(y, x);
    }
  }
  const long double pivot = tap(row, column);
  // The first pass has a gain of at most 1, so that it cannot overflow.
  long double gain = 0;
  for (int64_t y = 0; y < g.y.taps; ++y) gain += std::abs(tap(y, column));
  int exponent = 0;
  std::frexp(gain, &exponent);
  Factors factors;
  for (int64_t y = 0; y < g.y.taps; ++y)
    factors.down.push_back(static_cast<T>(std::ldexp(tap(y, column), -exponent)));
  for (int64_t x = 0; x < g.x.taps; ++x)
    factors.across.push_back(static_cast<T>(std::ldexp(tap(row, x) / pivot, exponent)));

  // The L1 norm bounds the error on any data, and the L2 norm that on random data.
  Norms error;
  Norms size;
  bool same_signs = true;
  for (int64_t i = 0; i < count; ++i) {
    const long double given = tap(i / g.x.taps, i % g.x.taps);
    const long double product =
        static_cast<long double>(factors.down[i / g.x.taps]) * factors.across[i % g.x.taps];
    error.Add(product - given);
    size.Add(given);
    // Or an infinity would meet another weight.
    same_signs &= SignOf(product) == SignOf(given);
  }
  const long double allowed = kTolerance * std::numeric_limits<T>::epsilon();
  if (same_signs && std::isfinite(error.l1) && error.l1 <= allowed * size.l1 &&
      error.l2_squared <= allowed * allowed * size.l2_squared)
    return factors;
  return InvalidArgument(
      "needs a mask that is the product of a column and a row, to rounding error");
}

Geometry Pass(const Geometry& whole, ConvolvedAxis axis, int64_t outer, int64_t inner,
              Range groups) {
  axis.mask_stride = 1;
  return {.outer = outer, .inner = inner, .x = axis, .boundary = whole.boundary, .groups = groups};
}

}  // namespace

absl::StatusOr<Factors> Factorize(const Geometry& geometry, const Operand& mask) {
  if (!geometry.two_dimensional || geometry.channels != 1 || mask.constant == nullptr) {
    return InvalidArgument(
        "needs one 2-D mask of up to 16 KiB that comes in the request's message");
  }
  if (geometry.y.taps + geometry.x.taps > kMaxTapsOfPasses) {
    return InvalidArgument("takes up to ", kMaxTapsOfPasses,
                           " rows and columns together, but the mask has ", geometry.y.taps, " x ",
                           geometry.x.taps);
  }
  return mask.spec.dtype == DType::kFloat32
             ? FactorizeAs(geometry, static_cast<const float*>(mask.constant))
             : FactorizeAs(geometry, static_cast<const double*>(mask.constant));
}

Passes::Passes(const Geometry& whole)
    : down(Pass(whole, whole.y, whole.outer, whole.InputRow(0, 1, 0), whole.groups)),
      across(Pass(whole, whole.x, whole.outer * whole.y.outputs * whole.middle, whole.inner,
                  Part{whole.groups, whole.y.window}.Flat(whole.y.outputs, whole.middle))),
      between(whole.outer * whole.y.outputs * down.inner) {}

}  // namespace gpulane
