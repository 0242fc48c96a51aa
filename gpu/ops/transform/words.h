// Arithmetic on several elements at once, whose type is known only at run time. Each lies in an
// unsigned Word: a float as its bits, and an integer extended by its sign or by zeros. So four
// kinds of arithmetic serve all eleven types.
#pragma once

#include <bit>
#include <cmath>
#include <type_traits>

#include "gpu/array/convert.h"
#include "gpu/ops/transform/transform.h"

namespace gpulane {

template <typename Word, int kCount>
struct Words {
  using Signed = std::make_signed_t<Word>;
  static constexpr int kBits = 8 * sizeof(Word);

  Word at[kCount];

  // Makes each a value of `dtype` by its low bits. Any but 0 is true.
  GPULANE_HOST_DEVICE void Wrap(DType dtype) {
    const int unused = kBits - 8 * SizeOf(dtype);
    if (unused == 0 || IsFloat(dtype)) return;
    if (dtype == DType::kBool) return Map<Word>([](Word x) { return x != 0; });
    if (IsUnsigned(dtype)) return Map<Word>([=](Word x) { return x & (~Word{0} >> unused); });
    Map<Word>([=](Word x) { return static_cast<Signed>(x << unused) >> unused; });
  }

  // As Convert().
  GPULANE_HOST_DEVICE void Cast(DType from, DType to) {
    if (!IsFloat(from) && !IsFloat(to)) return Wrap(to);
    ByKind(from, [&](auto kind) { CastFrom<decltype(kind)>(to); });
  }

  // One of kAbs, kNegate, kSqrt, kExp and kLog.
  GPULANE_HOST_DEVICE void Unary(Function function, DType dtype) {
    ByKind(dtype, [&](auto kind) { UnaryAs<decltype(kind)>(function); });
    Wrap(dtype);
  }

  // One of kAdd to kLessEqual, with these on its left.
  GPULANE_HOST_DEVICE void Binary(Function function, DType dtype, const Words& right) {
    ByKind(dtype, [&](auto kind) { BinaryAs<decltype(kind)>(function, right); });
    if (function <= Function::kMultiply) Wrap(dtype);
  }

 private:
  template <typename T>
  GPULANE_HOST_DEVICE static T Unpack(Word word) {
    return std::bit_cast<T>(static_cast<Unsigned<sizeof(T)>>(word));
  }

  template <typename T>
  GPULANE_HOST_DEVICE static Word Pack(T value) {
    if constexpr (std::is_floating_point_v<T>) {
      return std::bit_cast<Unsigned<sizeof(T)>>(value);
    } else {
      return static_cast<Word>(value);
    }
  }

  template <typename T, typename Lambda>
  GPULANE_HOST_DEVICE void Map(Lambda lambda) {
    GPULANE_UNROLL
    for (int i = 0; i < kCount; ++i) at[i] = Pack(lambda(Unpack<T>(at[i])));
  }

  template <typename T, typename Lambda>
  GPULANE_HOST_DEVICE void Zip(const Words& right, Lambda lambda) {
    GPULANE_UNROLL
    for (int i = 0; i < kCount; ++i) at[i] = Pack(lambda(Unpack<T>(at[i]), Unpack<T>(right.at[i])));
  }

  // Calls visit() with a value of the type that does the arithmetic of `dtype`.
  template <typename Visitor>
  GPULANE_HOST_DEVICE static void ByKind(DType dtype, Visitor visit) {
    if (dtype == DType::kFloat32) return visit(float{});
    if constexpr (kBits == 64) {
      if (dtype == DType::kFloat64) return visit(double{});
    }
    return IsSigned(dtype) ? visit(Signed{}) : visit(Word{});
  }

  template <typename T>
  GPULANE_HOST_DEVICE void CastFrom(DType to) {
    if (to == DType::kFloat32) return Map<T>([](T x) { return static_cast<float>(x); });
    if constexpr (kBits == 64) {
      if (to == DType::kFloat64) return Map<T>([](T x) { return static_cast<double>(x); });
    }
    if constexpr (std::is_floating_point_v<T>) {
      const Word most = ~Word{0} >> (kBits - 8 * SizeOf(to));
      if (to == DType::kBool) return Map<T>([](T x) { return x != 0; });
      if (IsUnsigned(to))
        return Map<T>([=](T x) { return std::min(Convert<Word>(x), Word{most}); });
      const auto high = static_cast<Signed>(most / 2);
      Map<T>([=](T x) { return std::clamp<Signed>(Convert<Signed>(x), -high - 1, Signed{high}); });
    }
  }

  template <typename T>
  GPULANE_HOST_DEVICE void UnaryAs(Function function) {
    if constexpr (std::is_floating_point_v<T>) {
      switch (function) {
        case Function::kAbs: return Map<T>([](T x) { return std::abs(x); });
        case Function::kNegate: return Map<T>([](T x) { return -x; });
        case Function::kSqrt: return Map<T>([](T x) { return std::sqrt(x); });
        case Function::kExp: return Map<T>([](T x) { return std::exp(x); });
        default: return Map<T>([](T x) { return std::log(x); });
      }
    } else if (function == Function::kNegate) {
      Map<Word>([](Word x) { return 0 - x; });
    } else if constexpr (std::is_signed_v<T>) {
      Map<Word>([](Word x) { return static_cast<Signed>(x) < 0 ? 0 - x : x; });
    }
  }

  template <typename T>
  GPULANE_HOST_DEVICE void BinaryAs(Function function, const Words& right) {
    // Signed integers may not overflow, and unsigned ones give the same bits.
    using U = std::conditional_t<std::is_floating_point_v<T>, T, Word>;
    switch (function) {
      case Function::kAdd: return Zip<U>(right, [](U a, U b) { return a + b; });
      case Function::kSubtract: return Zip<U>(right, [](U a, U b) { return a - b; });
      case Function::kMultiply: return Zip<U>(right, [](U a, U b) { return a * b; });
      case Function::kMinimum:
        return Zip<T>(right, [](T a, T b) { return a < b || IsNan(a) ? a : b; });
      case Function::kMaximum:
        return Zip<T>(right, [](T a, T b) { return a > b || IsNan(a) ? a : b; });
      case Function::kEqual: return Zip<U>(right, [](U a, U b) { return a == b; });
      case Function::kNotEqual: return Zip<U>(right, [](U a, U b) { return a != b; });
      case Function::kLess: return Zip<T>(right, [](T a, T b) { return a < b; });
      case Function::kLessEqual: return Zip<T>(right, [](T a, T b) { return a <= b; });
      default:
        if constexpr (std::is_floating_point_v<T>) Zip<T>(right, [](T a, T b) { return a / b; });
    }
  }
};

}  // namespace gpulane
