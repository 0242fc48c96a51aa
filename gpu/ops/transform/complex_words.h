// Words for a program that has complex numbers. Their real parts lie where any other value does.
#pragma once

#include "gpu/ops/transform/complex_functions.h"
#include "gpu/ops/transform/words.h"

namespace gpulane {

template <typename WordType, int kElements>
struct ComplexWords : Words<WordType, kElements, Weight::kHeavy> {
  using Real = Words<WordType, kElements, Weight::kHeavy>;
  using Word = WordType;
  using Real::at;

  static constexpr int kWords = 2 * kElements;

  // It means something only while the type is complex.
  Real imaginary;

  template <typename Visitor>
  GPULANE_HOST_DEVICE static void ByBits(ElementType type, Visitor visit) {
    if (type.kind != TypeKind::kComplex) return Real::ByBits(type, visit);
    Real::ByPrecision(PartOf(type), [&](auto part) { visit(Complex<Unsigned<sizeof(part)>>{}); });
  }

  template <typename Bits>
  GPULANE_HOST_DEVICE void Set(int i, Bits bits) {
    if constexpr (kIsComplex<Bits>) {
      at[i] = bits.real;
      imaginary.at[i] = bits.imaginary;
    } else {
      at[i] = bits;
      imaginary.at[i] = 0;
    }
  }

  template <typename Bits>
  GPULANE_HOST_DEVICE Bits Get(int i) const {
    if constexpr (kIsComplex<Bits>) {
      return {static_cast<RealOf<Bits>>(at[i]), static_cast<RealOf<Bits>>(imaginary.at[i])};
    } else {
      return static_cast<Bits>(at[i]);
    }
  }

  GPULANE_HOST_DEVICE Word& word(int i) {
    return i < kElements ? at[i] : imaginary.at[i - kElements];
  }

  GPULANE_HOST_DEVICE void Fill(Complex<uint64_t> bits) {
    Real::Fill(bits);
    imaginary.Fill({bits.imaginary, 0});
  }

  GPULANE_HOST_DEVICE void Wrap(ElementType type) {
    if (type.kind != TypeKind::kComplex) Real::Wrap(type);
  }

  GPULANE_HOST_DEVICE void Cast(ElementType from, ElementType to) {
    Real::Cast(PartOf(from), PartOf(to));
    if (from.kind != TypeKind::kComplex) return imaginary.Fill({});
    // It becomes complex again, or bool.
    const bool truth = to.kind == TypeKind::kBool;
    Real::ByPrecision(PartOf(from), [&]<typename From>(From) {
      if (truth) return imaginary.template Map<From>([](From x) { return x != 0; });
      Real::ByPrecision(PartOf(to), [&]<typename To>(To) {
        imaginary.template Map<From>([](From x) { return static_cast<To>(x); });
      });
    });
    GPULANE_UNROLL
    for (int i = 0; i < kElements; ++i) at[i] |= truth ? imaginary.at[i] : 0;
  }

  template <int kOperands>
  GPULANE_HOST_DEVICE void Apply(int function, ElementType type, const ComplexWords& second) {
    if (type.kind != TypeKind::kComplex)
      return Real::template Apply<kOperands>(function, type, second);
    Real::ByPrecision(PartOf(type), [&]<typename T>(T) {
      ApplyAny<kOperands, T>(function, second, std::make_integer_sequence<int, kFunctionNumbers>());
    });
  }

 private:
  GPULANE_HOST_DEVICE static ElementType PartOf(ElementType type) {
    if (type.kind != TypeKind::kComplex) return type;
    type.kind = TypeKind::kFloat;
    type.size /= 2;
    return type;
  }

  template <typename T>
  GPULANE_HOST_DEVICE Complex<T> NumberAt(int i) const {
    return {Real::template Unpack<T>(at[i]), Real::template Unpack<T>(imaginary.at[i])};
  }

  template <int kOperands, typename T, int... kNumber>
  GPULANE_HOST_DEVICE void ApplyAny(int function, const ComplexWords& second,
                                    std::integer_sequence<int, kNumber...>) {
    if (!(ApplyIf<kNumber, kOperands, T>(function, second) || ...)) __builtin_unreachable();
  }

  template <int kNumber, int kOperands, typename T>
  GPULANE_HOST_DEVICE bool ApplyIf(int function, const ComplexWords& second) {
    using Row = FunctionRow<kNumber>;
    if constexpr (!HasComplexRow<kNumber> || Row::kInfo.operands != kOperands ||
                  Row::kInfo.compiled) {
      return false;
    } else {
      if (function != kNumber) return false;
      GPULANE_UNROLL
      for (int i = 0; i < kElements; ++i) {
        auto result = HeavyFunction<ComplexRow<kNumber>>(NumberAt<T>(i), second.NumberAt<T>(i));
        if constexpr (kIsComplex<decltype(result)>) {
          at[i] = Real::Pack(result.real);
          imaginary.at[i] = Real::Pack(result.imaginary);
        } else {
          at[i] = Real::Pack(result);
        }
      }
      return true;
    }
  }
};

}  // namespace gpulane
