// Arithmetic on several elements at once, whose type is known only at run time. Each lies in an
// unsigned Word: a float as its bits, and an integer extended by its sign or by zeros. So four
// kinds of arithmetic serve all types.
//
// A path on which no case matches would keep a second copy of the words in a GPU's registers, so
// those paths are marked as unreachable.
#pragma once

#include <algorithm>
#include <bit>
#include <type_traits>

#include "gpu/array/convert.h"
#include "gpu/ops/transform/function.h"

namespace gpulane {

template <typename Row, typename T>
GPULANE_OUT_OF_LINE auto HeavyFunction(T x, T a) {
  return Row::Of(x, a);
}

template <typename Word, int kCount>
struct Words {
  using Signed = std::make_signed_t<Word>;
  static constexpr int kBits = 8 * sizeof(Word);

  Word at[kCount];

  // Makes each a value of `type` by its low bits. Any but 0 is true.
  GPULANE_HOST_DEVICE void Wrap(ElementType type) {
    const int unused = kBits - 8 * type.size;
    if (unused == 0) return;
    switch (type.kind) {
      case TypeKind::kFloat: return;
      case TypeKind::kBool: return Map<Word>([](Word x) { return x != 0; });
      case TypeKind::kUnsigned: return Map<Word>([=](Word x) { return x & (~Word{0} >> unused); });
      case TypeKind::kSigned:
        return Map<Word>([=](Word x) { return static_cast<Signed>(x << unused) >> unused; });
    }
    __builtin_unreachable();
  }

  // As Convert().
  GPULANE_HOST_DEVICE void Cast(ElementType from, ElementType to) {
    if (from.kind != TypeKind::kFloat && to.kind != TypeKind::kFloat) return Wrap(to);
    ByKind(from, [&](auto kind) { CastFrom<decltype(kind)>(to); });
  }

  // The function of kOperands with that number, of up to kWeight, with these as its first operand.
  template <Weight kWeight, int kOperands>
  GPULANE_HOST_DEVICE void Apply(int function, ElementType type, const Words& second) {
    constexpr auto kNumbers = std::make_integer_sequence<int, kFunctionNumbers>();
    bool overflows = false;
    ByKind(type, [&](auto kind) {
      overflows = ApplyAny<kWeight, kOperands, decltype(kind)>(function, second, kNumbers);
    });
    if (overflows) Wrap(type);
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

  // Calls visit() with a value of the type that does the arithmetic of `type`.
  template <typename Visitor>
  GPULANE_HOST_DEVICE static void ByKind(ElementType type, Visitor visit) {
    if (type.kind == TypeKind::kFloat) return ByPrecision(type, visit);
    return type.kind == TypeKind::kSigned ? visit(Signed{}) : visit(Word{});
  }

  template <typename Visitor>
  GPULANE_HOST_DEVICE static void ByPrecision(ElementType type, Visitor visit) {
    if constexpr (kBits == 64) {
      if (type.size == 8) return visit(double{});
    }
    visit(float{});
  }

  template <typename T>
  GPULANE_HOST_DEVICE void CastFrom(ElementType to) {
    if (to.kind == TypeKind::kFloat) {
      return ByPrecision(
          to, [&](auto real) { Map<T>([](T x) { return static_cast<decltype(real)>(x); }); });
    }
    if constexpr (std::is_floating_point_v<T>) {
      const Word most = ~Word{0} >> (kBits - 8 * to.size);
      if (to.kind == TypeKind::kBool) return Map<T>([](T x) { return x != 0; });
      if (to.kind == TypeKind::kUnsigned)
        return Map<T>([=](T x) { return std::min(Convert<Word>(x), Word{most}); });
      const auto high = static_cast<Signed>(most / 2);
      Map<T>([=](T x) { return std::clamp<Signed>(Convert<Signed>(x), -high - 1, Signed{high}); });
    }
  }

  // Tells whether the results may lie outside their type. The compilers make a switch of this.
  template <Weight kWeight, int kOperands, typename T, int... kNumber>
  GPULANE_HOST_DEVICE bool ApplyAny(int function, const Words& second,
                                    std::integer_sequence<int, kNumber...>) {
    bool overflows = false;
    const auto apply_if = [&]<typename Row>(int number, Row) {
      constexpr TypeRule kRule = Row::kInfo.rule;
      constexpr bool kInteger = std::is_integral_v<T>;
      if constexpr (Row::kInfo.operands != kOperands || Row::kInfo.compiled ||
                    (Row::kInfo.weight == Weight::kHeavy && kWeight == Weight::kLight) ||
                    !kRule.ComputesIn(kInteger)) {
        return false;
      } else {
        if (function != number) return false;
        constexpr bool kAsBits = kInteger && kRule.integers == TypeRule::Integers::kAsBits;
        ApplyRow<Row, std::conditional_t<kAsBits, Word, T>>(second);
        overflows = kInteger && !kRule.compares;
        return true;
      }
    };
    if (!(apply_if(kNumber, FunctionRow<kNumber>()) || ...)) __builtin_unreachable();
    return overflows;
  }

  template <typename Row, typename T>
  GPULANE_HOST_DEVICE void ApplyRow(const Words& second) {
    GPULANE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const T x = Unpack<T>(at[i]);
      const T a = Unpack<T>(second.at[i]);
      if constexpr (Row::kInfo.weight == Weight::kHeavy) {
        at[i] = Pack(HeavyFunction<Row>(x, a));
      } else {
        at[i] = Pack(Row::Of(x, a));
      }
    }
  }
};

}  // namespace gpulane
