// The interpreter gives each element a word of 32 bits, so it would spend most of its time on
// widening these and narrowing them again.
#include "gpu/ops/transform/cpu/narrow_function.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "gpu/device/cpu/vectors.h"
#include "gpu/ops/transform/visit_row.h"

namespace gpulane {
namespace {

constexpr int kStep = 64;

struct OfTwoIntegers {
  static constexpr bool Has(const FunctionInfo& info) {
    return info.operands == 2 && info.weight == Weight::kLight && !info.compiled &&
           info.rule.ComputesIn<int32_t>() && !info.rule.logical;
  }
};

bool ReadsWhole(const Program& program, const Instruction& instruction) {
  return instruction.source == Instruction::Source::kImmediate ||
         (instruction.source == Instruction::Source::kOperand &&
          program.broadcasts[instruction.index].dense());
}

// What an instruction reads.
template <typename T>
class Argument {
 public:
  Argument(const Program& program, const Instruction& instruction) {
    number_.fill(static_cast<T>(instruction.immediate));
    if (instruction.source == Instruction::Source::kOperand)
      elements_ = static_cast<const T*>(program.operands[instruction.index]);
  }

  // It holds for kStep elements.
  const T* From(int64_t first) const {
    return elements_ != nullptr ? elements_ + first : number_.data();
  }

 private:
  std::array<T, kStep> number_;
  const T* elements_ = nullptr;
};

template <typename Row, typename T>
void Apply(const Program& program, int64_t begin, int64_t end) {
  constexpr TypeRule kRule = Row::kInfo.rule;
  using Wide = std::conditional_t<kRule.integers == TypeRule::Integers::kAsBits, uint32_t, int32_t>;
  using Result = std::conditional_t<kRule.compares, uint8_t, T>;
  Vectorized([&] {
    const Argument<T> left(program, program.instructions[0]);
    const Argument<T> right(program, program.instructions[1]);
    auto* const results = static_cast<Result*>(program.results[0]);
    const auto of = [](T x, T a) {
      return static_cast<Result>(Row::Of(static_cast<Wide>(x), static_cast<Wide>(a)));
    };
    for (int64_t first = begin; first < end; first += kStep) {
      const T* const x = left.From(first);
      const T* const a = right.From(first);
      if (first + kStep > end) {
        std::transform(x, x + (end - first), a, results + first, of);
        continue;
      }
      // The compiler makes vectors only of arrays that it knows to be apart.
      Result step[kStep];
      for (int i = 0; i < kStep; ++i) step[i] = of(x[i], a[i]);
      std::memcpy(results + first, step, sizeof step);
    }
  });
}

}  // namespace

bool RunNarrowFunction(const CpuContext& cpu, const Program& program, DType dtype, Range range) {
  const Instruction& load = program.instructions[0];
  const Instruction& combine = program.instructions[1];
  // The last one stores the result.
  const bool lone = program.size == 3 && load.action == Instruction::Action::kMove &&
                    combine.action == Instruction::Action::kBinary && !combine.swapped;
  if (!lone || !OfTwoIntegers::Has(kFunctions[combine.function]) || !ReadsWhole(program, load) ||
      !ReadsWhole(program, combine))
    return false;
  return Dispatch<kAnyType>(dtype, [&]<typename T>() {
    constexpr bool kNarrow = std::is_integral_v<T> && sizeof(T) <= 2;
    if constexpr (kNarrow) {
      VisitRow<OfTwoIntegers>(combine.function, [&]<typename Row>(Row) {
        cpu.ForEach(range, [&](int64_t begin, int64_t end) { Apply<Row, T>(program, begin, end); });
      });
    }
    return kNarrow;
  });
}

}  // namespace gpulane
