// The interpreter gives each element a word of 32 bits, so it would spend most of its time on
// widening these and narrowing them again.
#include "gpu/ops/transform/cpu/narrow_function.h"

#include <algorithm>
#include <array>

#include "gpu/device/cpu/vectors.h"
#include "gpu/ops/transform/cpu/batch.h"
#include "gpu/ops/transform/visit_row.h"

namespace gpulane {
namespace {

constexpr int kStep = 64;

struct OfTwoIntegers {
  static constexpr bool Has(const FunctionInfo& info) {
    return info.operands == 2 && info.weight == Weight::kLight && !info.compiled &&
           info.rule.ComputesIn<int32_t>();
  }
};

// Of the operand or the number that an instruction reads. The compiler makes vectors only of arrays
// that it knows to be apart, so this is a copy.
template <typename T>
std::array<T, kStep> ElementsOf(const Program& program, const Instruction& instruction,
                                int64_t first, int64_t count) {
  std::array<T, kStep> elements;
  if (instruction.source != Instruction::Source::kOperand) {
    elements.fill(static_cast<T>(instruction.immediate));
    return elements;
  }
  GatherElements<kStep>(static_cast<const T*>(program.operands[instruction.index]),
                        program.broadcasts[instruction.index], first, count, elements.data());
  return elements;
}

template <typename Row, typename T>
void Apply(const Program& program, int64_t begin, int64_t end) {
  constexpr TypeRule kRule = Row::kInfo.rule;
  using Wide = std::conditional_t<kRule.integers == TypeRule::Integers::kAsBits, uint32_t, int32_t>;
  using Result = std::conditional_t<kRule.compares, Bool, T>;
  Vectorized([&] {
    auto* const results = static_cast<Result*>(program.results[0]);
    for (int64_t first = begin; first < end; first += kStep) {
      const int64_t count = std::min<int64_t>(kStep, end - first);
      const auto x = ElementsOf<T>(program, program.instructions[0], first, count);
      const auto a = ElementsOf<T>(program, program.instructions[1], first, count);
      Result step[kStep];
      for (int i = 0; i < kStep; ++i)
        step[i] = Convert<Result>(Row::Of(Convert<Wide>(x[i]), Convert<Wide>(a[i])));
      StoreElements(step, count, results + first);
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
  if (!lone || !OfTwoIntegers::Has(kFunctions[combine.function]) ||
      combine.source == Instruction::Source::kAccumulator)
    return false;
  return Dispatch<kAnyType>(dtype, [&]<typename T>() {
    constexpr bool kNarrow = !kIsInexact<T> && sizeof(T) <= 2;
    if constexpr (kNarrow) {
      VisitRow<OfTwoIntegers>(combine.function, [&]<typename Row>(Row) {
        cpu.ForEach(range, [&](int64_t begin, int64_t end) { Apply<Row, T>(program, begin, end); });
      });
    }
    return kNarrow;
  });
}

}  // namespace gpulane
