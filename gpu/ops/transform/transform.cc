#include "gpu/ops/transform/transform.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "absl/numeric/int128.h"
#include "base/status_macros.h"
#include "gpu/array/convert.h"
#include "gpu/ops/transform/broadcast.h"
#include "gpu/ops/transform/complex_functions.h"
#include "gpu/ops/transform/elementwise.h"

namespace gpulane {
namespace {

bool NeedsFloats(Function function) {
  return function->rule.integers == TypeRule::Integers::kToFloats;
}

// A weak integer, if the integer type `dtype` cannot hold it.
std::optional<absl::int128> Misfit(const Operand& weak, DType dtype) {
  const absl::int128 number = Dispatch<kRealsAndBool>(weak.spec.dtype, [&]<typename T>() {
    const T element = *static_cast<const T*>(weak.constant);
    return std::is_signed_v<T> ? absl::int128(Convert<int64_t>(element))
                               : absl::int128(Convert<uint64_t>(element));
  });
  const absl::int128 span = absl::int128(1) << (8 * SizeOf(dtype));
  const absl::int128 low = IsSigned(dtype) ? -span / 2 : 0;
  return number < low || number >= low + span ? std::optional(number) : std::nullopt;
}

// The type in which data of `typed` meets `weak` numbers.
absl::StatusOr<DType> MeetWeak(Function function, DType typed, const Operand& weak) {
  const DType numbers = weak.spec.dtype;
  if (IsComplex(numbers)) return ComplexFor(typed);
  if (IsHalf(typed)) return typed;
  if (IsInexact(typed) || NeedsFloats(function)) return FloatFor(typed);
  // In float32, 1000 < 1000.00001 would be false.
  if (IsInexact(numbers)) return function->rule.compares ? DType::kFloat64 : FloatFor(typed);
  // Several integers keep their own type, as a Python list does.
  if (typed == DType::kBool || weak.spec.count() != 1) return Promote(typed, numbers);
  if (weak.constant == nullptr)
    return InvalidArgument("a weak integer has to come in the header, not in a chunk");
  const std::optional<absl::int128> misfit = Misfit(weak, typed);
  if (!misfit) return typed;
  if (function->rule.compares) return Promote(typed, numbers).value_or(DType::kFloat64);
  return InvalidArgument(*misfit, " does not fit ", NameOf(typed), "; cast the data first");
}

// The type in which `function` combines `operands`.
absl::StatusOr<DType> ComputeType(Function function, Operands operands) {
  if (function->rule.logical) return DType::kBool;
  const bool all_weak = std::ranges::all_of(operands, &Operand::weak);
  DType dtype = DType::kBool;
  // Floats first, as in NumPy: float32 holds int16 and uint16, but not the int32 that holds both.
  for (const bool floats : {true, false}) {
    for (const Operand& operand : operands) {
      if ((operand.weak && !all_weak) || IsInexact(operand.spec.dtype) != floats) continue;
      ASSIGN_OR_RETURN(dtype, Promote(dtype, operand.spec.dtype));
    }
  }
  // Decimals first: beside them, integers need not fit.
  for (const bool decimals : {true, false}) {
    for (const Operand& operand : operands) {
      if (!operand.weak || all_weak || IsInexact(operand.spec.dtype) != decimals) continue;
      ASSIGN_OR_RETURN(dtype, MeetWeak(function, dtype, operand));
    }
  }
  // A number that is compared with halves is not rounded to one.
  const bool compares_number =
      function->rule.compares && std::ranges::any_of(operands, &Operand::weak);
  if (!function->rule.takes_halves || compares_number) dtype = WidenedType(dtype);
  if (NeedsFloats(function)) return FloatFor(dtype);
  if (IsFloat(dtype) && !function->rule.takes_floats)
    return InvalidArgument(function->name, " takes no floats; cast them to integers first");
  if (dtype != DType::kBool) return dtype;
  switch (function->rule.bools) {
    case TypeRule::Bools::kAsIntegers: return dtype;
    case TypeRule::Bools::kToInt8: return DType::kInt8;
    case TypeRule::Bools::kRefused: break;
  }
  return InvalidArgument(function->name, " takes no bool; compare it, or cast it first");
}

// What each function makes of complex numbers, by its number.
enum class OfComplex : uint8_t { kNothing, kReal, kComplex };

template <int kNumber>
constexpr OfComplex ResultOfComplex() {
  if constexpr (HasComplexRow<kNumber>) {
    using Result = decltype(ComplexRow<kNumber>::Of(Complex<float>(), Complex<float>()));
    return kIsComplex<Result> ? OfComplex::kComplex : OfComplex::kReal;
  } else {
    return FunctionRow<kNumber>::kInfo.rule.any_type ? OfComplex::kComplex : OfComplex::kNothing;
  }
}

constexpr auto kOfComplex = []<int... kNumber>(std::integer_sequence<int, kNumber...>) {
  return std::array{ResultOfComplex<kNumber>()...};
}(std::make_integer_sequence<int, kFunctionNumbers>());

// `dtype` is the one that it computes in.
absl::StatusOr<DType> ResultType(const Transform& op, DType dtype) {
  const DType result = op.to.value_or(op.function->rule.compares ? DType::kBool : dtype);
  if (!IsComplex(dtype)) return result;
  const OfComplex gives = kOfComplex[op.function.number()];
  if (gives == OfComplex::kNothing) {
    return InvalidArgument(op.function->name, " takes no ", NameOf(dtype),
                           "; take its abs, real or imag first");
  }
  if (!IsComplex(result) && result != DType::kBool) {
    return InvalidArgument("a cast of ", NameOf(dtype), " to ", NameOf(result),
                           " would lose the imaginary part; take its abs, real or imag first");
  }
  return gives == OfComplex::kReal ? RealFor(result) : result;
}

// Where no integer type holds both, a comparison is in float64, which could round the weak number
// onto the data. But it lies beyond all of that, as an infinity does.
std::optional<Signature::StandIn> StandInFor(Function function, Operands operands, DType dtype) {
  const auto integers = [](const Operand& each) { return !IsInexact(each.spec.dtype); };
  if (!function->rule.compares || !IsInexact(dtype) || !std::ranges::all_of(operands, integers))
    return std::nullopt;
  const int weak = operands[0].weak ? 0 : 1;
  const bool negative = IsSigned(operands[weak].spec.dtype);
  return Signature::StandIn{weak, negative ? -HUGE_VAL : HUGE_VAL};
}

}  // namespace

absl::StatusOr<Signature> Transform::Describe(Operands operands) const {
  if (std::ssize(operands) != function->operands) {
    return InvalidArgument("operands has ", operands.size() - 1, " entries but the function takes ",
                           function->operands - 1, " beside the step's input");
  }
  const bool casts = function == "cast" || function == "astype";
  if (casts && !to) return InvalidArgument("dtype is missing, and ", function->name, " needs it");
  if (to && !casts) return InvalidArgument("dtype is for cast alone, or for astype");
  const bool conditional = function->rule.conditional;
  ASSIGN_OR_RETURN(const DType dtype, ComputeType(function, operands.subspan(conditional ? 1 : 0)));
  ASSIGN_OR_RETURN(const DType result, ResultType(*this, dtype));
  ASSIGN_OR_RETURN(Signature signature, DescribeBroadcast(operands, {{result}}));
  signature.operand_types.assign(operands.size(), dtype);
  if (conditional) signature.operand_types[0] = DType::kBool;
  signature.stand_in = StandInFor(function, operands, dtype);
  return signature;
}

Op Transform::AsElementwise(const Signature& signature) const {
  Elementwise::Node node{function, signature.operand_types.back(), signature.results[0].spec.dtype};
  for (int i = 0; i < function->operands; ++i)
    node.arguments.push_back({Elementwise::Argument::Kind::kOperand, i});
  return Elementwise{{node}};
}

}  // namespace gpulane
