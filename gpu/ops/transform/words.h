// Arithmetic on several elements at once, whose type is known only at run time. Each lies in an
// unsigned Word: a float or a half as its bits, and an integer extended by its sign or by zeros. So
// four kinds of arithmetic serve all types.
//
// A path on which no case matches would keep a second copy of the words in a GPU's registers, so
// those paths are marked as unreachable.
#pragma once

#include <algorithm>
#include <bit>
#include <type_traits>

#include "gpu/array/convert.h"
#include "gpu/ops/transform/function.h"
#include "gpu/ops/transform/visit_row.h"

namespace gpulane {

template <typename Row, typename T>
GPULANE_OUT_OF_LINE auto HeavyFunction(T x, T a) {
  return Row::Of(x, a);
}

template <typename T>
GPULANE_OUT_OF_LINE float ForHalf(T x) {
  return RoundedToOdd(x);
}

// It has the functions of up to kWeight.
template <typename WordType, int kElements, Weight kWeight>
struct Words {
  using Word = WordType;
  using Signed = std::make_signed_t<Word>;
  static constexpr int kBits = 8 * sizeof(Word);
  static constexpr int kCount = kElements;
  static constexpr int kWords = kElements;
  static constexpr bool kIsLight = kWeight == Weight::kLight;

  Word at[kCount];

  // Calls visit() with a value of the type in which elements of `type` are loaded and stored.
  template <typename Visitor>
  GPULANE_HOST_DEVICE static void ByBits(ElementType type, Visitor visit) {
    const int size = type.size;
    if constexpr (kBits == 64) {
      if (size == 8) return visit(uint64_t{});
    }
    return size == 4 ? visit(uint32_t{}) : size == 2 ? visit(uint16_t{}) : visit(uint8_t{});
  }

  GPULANE_HOST_DEVICE void Set(int i, Word bits) { at[i] = bits; }
  template <typename Bits>
  GPULANE_HOST_DEVICE Bits Get(int i) const {
    return static_cast<Bits>(at[i]);
  }

  // One of kWords, of which element i has those that are i modulo kCount.
  GPULANE_HOST_DEVICE Word& word(int i) { return at[i]; }

  GPULANE_HOST_DEVICE void Fill(Complex<uint64_t> bits) {
    GPULANE_UNROLL
    for (Word& each : at) each = static_cast<Word>(bits.real);
  }

  // Makes each a value of `type` by its low bits. Any but 0 is true.
  GPULANE_HOST_DEVICE void Wrap(ElementType type) {
    const int unused = kBits - 8 * type.size;
    if (unused == 0) return;
    switch (type.kind) {
      case TypeKind::kFloat:
      case TypeKind::kFloat16:
      case TypeKind::kBfloat16:
      case TypeKind::kComplex: return;
      case TypeKind::kBool: return Map<Word>([](Word x) { return x != 0; });
      case TypeKind::kUnsigned: return Map<Word>([=](Word x) { return x & (~Word{0} >> unused); });
      case TypeKind::kSigned:
        return Map<Word>([=](Word x) { return static_cast<Signed>(x << unused) >> unused; });
    }
    __builtin_unreachable();
  }

  // As Convert().
  GPULANE_HOST_DEVICE void Cast(ElementType from, ElementType to) {
    if (from == to) return;
    if (IsWhole(from) && IsWhole(to)) return Wrap(to);
    if (IsHalf(from)) {
      ByHalf(from, [&]<typename T>(T) { Map<T>([](T x) { return static_cast<float>(x); }); });
      from.kind = TypeKind::kFloat;
      from.size = sizeof(float);
    }
    ByKind(from, [&](auto kind) { CastFrom<decltype(kind)>(to); });
    if (IsHalf(to))
      ByHalf(to, [&]<typename T>(T) { Map<float>([](float x) { return T::Nearest(x); }); });
  }

  // The function of kOperands with that number, with these as its first operand.
  template <int kOperands>
  GPULANE_HOST_DEVICE void Apply(int function, ElementType type, const Words& second) {
    bool overflows = false;
    const auto apply = [&]<typename T>(T) {
      VisitRow<Serves<T, kOperands, kOperands>>(function, [&]<typename Row>(Row) {
        constexpr TypeRule kRule = Row::kInfo.rule;
        constexpr bool kInteger = std::is_integral_v<T>;
        constexpr bool kAsBits = kInteger && kRule.integers == TypeRule::Integers::kAsBits;
        ApplyRow<Row, std::conditional_t<kAsBits, Word, T>>([&](int i) { return second.at[i]; });
        overflows = kInteger && !kRule.compares;
      });
    };
    if constexpr (kOperands == 2) {
      if (IsHalf(type)) return ByHalf(type, apply);
    }
    ByKind(type, apply);
    if (overflows) Wrap(type);
  }

  // Any function of floats as wide as a Word. One of two operands has the number as its second.
  GPULANE_HOST_DEVICE void ApplyQuickly(int function, uint64_t number) {
    using T = std::conditional_t<kBits == 64, double, float>;
    VisitRow<Serves<T, 1, 2>>(function, [&]<typename Row>(Row) {
      ApplyRow<Row, T>([=](int) { return static_cast<Word>(number); });
    });
  }

  template <typename T>
  GPULANE_HOST_DEVICE static T Unpack(Word word) {
    return std::bit_cast<T>(static_cast<Unsigned<sizeof(T)>>(word));
  }

  template <typename T>
  GPULANE_HOST_DEVICE static Word Pack(T value) {
    if constexpr (kIsInexact<T>) {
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

 private:
  GPULANE_HOST_DEVICE static bool IsHalf(ElementType type) {
    // With halves too, the light kernel for wide words would run out of registers.
    constexpr bool kHasHalves = kBits == 32 || kWeight == Weight::kHeavy;
    return kHasHalves && (type.kind == TypeKind::kFloat16 || type.kind == TypeKind::kBfloat16);
  }
  GPULANE_HOST_DEVICE static bool IsWhole(ElementType type) {
    return type.kind != TypeKind::kFloat && !IsHalf(type);
  }

  template <typename Visitor>
  GPULANE_HOST_DEVICE static void ByHalf(ElementType type, Visitor visit) {
    return type.kind == TypeKind::kFloat16 ? visit(Float16{}) : visit(Bfloat16{});
  }

  // For a half, it stops at a float.
  template <typename T>
  GPULANE_HOST_DEVICE void CastFrom(ElementType to) {
    if (IsHalf(to)) {
      if constexpr (!std::is_same_v<T, float>) Map<T>([](T x) { return ForHalf(x); });
      return;
    }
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

  // The functions that it has for T, with so many operands.
  template <typename T, int kLeast, int kMost>
  struct Serves {
    static constexpr bool Has(const FunctionInfo& info) {
      return info.operands >= kLeast && info.operands <= kMost && !info.compiled &&
             (info.weight == Weight::kLight || !kIsLight) && info.rule.ComputesIn<T>();
    }
  };

  template <typename Row, typename T, typename Second>
  GPULANE_HOST_DEVICE void ApplyRow(Second second) {
    GPULANE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const T x = Unpack<T>(at[i]);
      const T a = Unpack<T>(second(i));
      if constexpr (Row::kInfo.weight == Weight::kHeavy) {
        at[i] = Pack(HeavyFunction<Row>(x, a));
      } else {
        at[i] = Pack(Row::Of(x, a));
      }
    }
  }
};

}  // namespace gpulane
