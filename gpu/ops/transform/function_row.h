// The columns of the table in functions.h.
#pragma once

#include <cstdint>
#include <string_view>

#include "gpu/array/element.h"

namespace gpulane {

// The type that a function computes in, which starts out as its operands' common type.
struct TypeRule {
  enum class Integers : uint8_t {
    // They become floats.
    kToFloats,
    // The arithmetic is that of unsigned integers, which wraps and gives signed ones the same bits.
    kAsBits,
    // The arithmetic needs their sign.
    kWithSign,
    // They stay as they are, and the arithmetic is for floats alone.
    kUnchanged,
  };
  enum class Bools : uint8_t { kAsIntegers, kRefused, kToInt8 };

  Integers integers;
  Bools bools = Bools::kAsIntegers;
  // The result is bool.
  bool compares = false;
  // The first operand is a condition, which becomes bool and has no say in the type.
  bool conditional = false;
  bool takes_floats = true;
  // All operands become bool.
  bool logical = false;
  // It only picks among its operands or compares them, so halves need not become float32.
  bool takes_halves = false;
  // It never looks at a value, which may as well be complex.
  bool any_type = false;

  // Whether a row's arithmetic is ever done in this type, which is not complex.
  template <typename T>
  constexpr bool ComputesIn() const {
    if (kIsHalf<T>) return takes_halves;
    return kIsInexact<T> ? takes_floats && !logical
                         : integers == Integers::kAsBits || integers == Integers::kWithSign;
  }
};

inline constexpr TypeRule kInFloats{TypeRule::Integers::kToFloats};
inline constexpr TypeRule kOrdered{TypeRule::Integers::kWithSign};
inline constexpr TypeRule kOrderedWithoutBool{TypeRule::Integers::kWithSign,
                                              TypeRule::Bools::kRefused};
inline constexpr TypeRule kOrderedWithBoolAsInt8{TypeRule::Integers::kWithSign,
                                                 TypeRule::Bools::kToInt8};
inline constexpr TypeRule kRounding{TypeRule::Integers::kUnchanged};
inline constexpr TypeRule kWrapping{TypeRule::Integers::kAsBits};
inline constexpr TypeRule kWrappingWithoutBool{TypeRule::Integers::kAsBits,
                                               TypeRule::Bools::kRefused};
inline constexpr TypeRule kWrappingWithBoolAsInt8{TypeRule::Integers::kAsBits,
                                                  TypeRule::Bools::kToInt8};
inline constexpr TypeRule kEquality{
    .integers = TypeRule::Integers::kAsBits, .compares = true, .takes_halves = true};
inline constexpr TypeRule kComparison{
    .integers = TypeRule::Integers::kWithSign, .compares = true, .takes_halves = true};
inline constexpr TypeRule kPredicate{.integers = TypeRule::Integers::kWithSign, .compares = true};
inline constexpr TypeRule kChoice{.integers = TypeRule::Integers::kAsBits,
                                  .conditional = true,
                                  .takes_halves = true,
                                  .any_type = true};
inline constexpr TypeRule kPicking{.integers = TypeRule::Integers::kWithSign, .takes_halves = true};
inline constexpr TypeRule kCasting{
    .integers = TypeRule::Integers::kWithSign, .takes_halves = true, .any_type = true};
inline constexpr TypeRule kLogical{.integers = TypeRule::Integers::kAsBits, .logical = true};
inline constexpr TypeRule kBitwise{.integers = TypeRule::Integers::kAsBits, .takes_floats = false};
inline constexpr TypeRule kLeftShift{.integers = TypeRule::Integers::kAsBits,
                                     .bools = TypeRule::Bools::kToInt8,
                                     .takes_floats = false};
inline constexpr TypeRule kRightShift{.integers = TypeRule::Integers::kWithSign,
                                      .bools = TypeRule::Bools::kToInt8,
                                      .takes_floats = false};

// A kernel takes the registers of its hungriest function, whichever it runs. So there is one for
// programs of light functions alone, which reaches the memory's speed, and one for all. A function
// is heavy unless the light kernel is measured to be no slower with it.
enum class Weight : uint8_t { kLight, kHeavy };

struct FunctionInfo {
  // The array API standard's, where 0.1 gave it no other.
  std::string_view name;
  int operands = 0;
  TypeRule rule = kInFloats;
  Weight weight = Weight::kLight;
  // It has no arithmetic of its own.
  bool compiled = false;
};

// Specialized for each number that a function has in the contract.
template <int kNumber>
struct FunctionRow {
  static constexpr FunctionInfo kInfo{};
};

// Those numbers are below this.
inline constexpr int kFunctionNumbers = 128;

#define GPULANE_FUNCTION(number, name, operands, rule, weight, ...)            \
  template <>                                                                  \
  struct FunctionRow<number> {                                                 \
    static_assert((number) < kFunctionNumbers && (operands) <= 2);             \
    static constexpr FunctionInfo kInfo{name, operands, rule, Weight::weight}; \
    template <typename T>                                                      \
    GPULANE_HOST_DEVICE static auto Of(T x, [[maybe_unused]] T a) {            \
      return __VA_ARGS__;                                                      \
    }                                                                          \
  }

#define GPULANE_COMPILED_FUNCTION(number, name, operands, rule, weight)              \
  template <>                                                                        \
  struct FunctionRow<number> {                                                       \
    static constexpr FunctionInfo kInfo{name, operands, rule, Weight::weight, true}; \
  }

}  // namespace gpulane
