// Runs a Program on as many elements at once as Values has, on either device. Those are Words or
// ComplexWords. Memory knows which elements they are:
//
//   Load<Bits>(operand, broadcast, words)    Keep(temporary, words)
//   Store<Bits>(index, result, words)        Recall(temporary, words)
//
// For a program with totals, it also has Total(temporary), which gives the bits of one.
#pragma once

#include "gpu/ops/transform/complex_words.h"
#include "gpu/ops/transform/program.h"

namespace gpulane {

template <typename Values, typename Memory>
class Interpreter {
 public:
  GPULANE_HOST_DEVICE Interpreter(const Program& program, Memory& memory)
      : program_(program), memory_(memory) {}

  GPULANE_HOST_DEVICE void Run() {
    for (int at = 0; at < program_.size; ++at) Step(program_.instructions[at]);
  }

  // Any but a reduction.
  GPULANE_HOST_DEVICE void Step(const Instruction& instruction) {
    if constexpr (Values::kIsLight) {
      if (instruction.quick)
        return accumulator_.ApplyQuickly(instruction.function, NumberOf(instruction).real);
    }
    if (instruction.action == Action::kKeep) return memory_.Keep(instruction.index, accumulator_);
    if (instruction.action == Action::kStore) {
      return Values::ByBits(instruction.type, [&](auto bits) {
        using Bits = decltype(bits);
        memory_.Store(instruction.index, static_cast<Bits*>(program_.results[instruction.index]),
                      accumulator_);
      });
    }
    const bool combines = instruction.action == Action::kBinary ||
                          instruction.action == Action::kTest ||
                          instruction.action == Action::kSelect;
    if (combines || instruction.source != Source::kAccumulator) {
      Values argument;
      Fetch(instruction, argument);
      if (combines) return Combine(instruction, argument);
      accumulator_ = argument;
    }
    if (instruction.action == Action::kCast) {
      accumulator_.Cast(instruction.type, instruction.to);
    } else if (instruction.action == Action::kUnary) {
      accumulator_.template Apply<1>(instruction.function, instruction.type, accumulator_);
    }
  }

  GPULANE_HOST_DEVICE Values& accumulator() { return accumulator_; }

 private:
  using Action = Instruction::Action;
  using Source = Instruction::Source;
  static constexpr int kCount = Values::kCount;
  using Conditions = Unsigned<(kCount > 32 ? 8 : 4)>;

  GPULANE_HOST_DEVICE Complex<uint64_t> NumberOf(const Instruction& instruction) const {
    if constexpr (requires { memory_.Total(0); }) {
      if (instruction.source == Source::kTotal) return {memory_.Total(instruction.index), 0};
    }
    return instruction.parts();
  }

  GPULANE_HOST_DEVICE void Fetch(const Instruction& instruction, Values& argument) const {
    if (instruction.source == Source::kAccumulator) {
      argument = accumulator_;
      return;
    }
    if (instruction.source == Source::kTemporary)
      return memory_.Recall(instruction.index, argument);
    if (instruction.source != Source::kOperand) {
      argument.Fill(NumberOf(instruction));
    } else {
      Values::ByBits(instruction.type, [&](auto bits) {
        using Bits = decltype(bits);
        memory_.Load(static_cast<const Bits*>(program_.operands[instruction.index]),
                     program_.broadcasts[instruction.index], argument);
      });
    }
    if (instruction.type.kind != TypeKind::kUnsigned) argument.Wrap(instruction.type);
  }

  GPULANE_HOST_DEVICE void Combine(const Instruction& instruction, Values& argument) {
    if (instruction.action == Action::kTest) {
      conditions_ = 0;
      GPULANE_UNROLL
      for (int i = 0; i < kCount; ++i) conditions_ |= static_cast<Conditions>(argument.at[i]) << i;
    } else if (instruction.action == Action::kSelect) {
      const Conditions stays = instruction.swapped ? ~conditions_ : conditions_;
      GPULANE_UNROLL
      for (int i = 0; i < Values::kWords; ++i) {
        accumulator_.word(i) =
            (stays >> i % kCount & 1) != 0 ? accumulator_.word(i) : argument.word(i);
      }
    } else {
      if (instruction.swapped) std::swap(accumulator_, argument);
      accumulator_.template Apply<2>(instruction.function, instruction.type, argument);
    }
  }

  const Program& program_;
  Memory& memory_;
  Values accumulator_ = {};
  Conditions conditions_ = 0;
};

}  // namespace gpulane
