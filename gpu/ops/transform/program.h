// An Elementwise as instructions for a machine with one accumulator. A GPU cannot index its
// registers, so this is the form in which one kernel can run any chain without leaving them.
#pragma once

#include <optional>

#include "gpu/ops/transform/broadcast.h"
#include "gpu/ops/transform/elementwise.h"

namespace gpulane {

struct Instruction {
  enum class Action : uint8_t {
    // These read an argument from `source`.
    kMove,    // accumulator = argument
    kCast,    // accumulator = argument, in the type `to`
    kUnary,   // accumulator = function(argument)
    kBinary,  // accumulator = function(accumulator, argument)
    kTest,    // conditions = argument, for the next kSelect
    kSelect,  // accumulator = conditions ? accumulator : argument
    // These write the accumulator to place `index`.
    kKeep,
    kStore,
    // the totals' accumulator = reduction `index` of the elements' accumulators along its line
    kReduce,
  };
  // A total is one of the temporaries of the machine for those, which the other reads as a number.
  enum class Source : uint8_t { kAccumulator, kOperand, kTemporary, kImmediate, kTotal };

  Action action;
  Source source;
  uint8_t index;
  // As Function::number().
  uint8_t function;
  // The argument and the accumulator change places.
  bool swapped;
  // It is for a second machine, which has one value for each line of a LinePass.
  bool on_totals;
  // It is a light function of the program's widest floats, of the accumulator and at most a number.
  // Those are most of the arithmetic, and take far less decoding.
  bool quick;
  // Of the argument, and of the result.
  ElementType type;
  ElementType to;
  uint64_t immediate;
  uint64_t imaginary_immediate;

  GPULANE_HOST_DEVICE Complex<uint64_t> parts() const { return {immediate, imaginary_immediate}; }
};

// Small enough to be a kernel's parameter.
struct Program {
  static constexpr int kMaxInstructions = 48;
  static constexpr int kMaxArrays = 8;
  // Of each machine.
  static constexpr int kMaxTemporaries = 4;

  Instruction instructions[kMaxInstructions];
  int size = 0;
  int temporaries = 0;
  // Whether any of its types, or their parts, has 64 bits, and whether any is complex.
  bool wide = false;
  bool complex = false;
  // That of its heaviest function. It is heavy too if it is wide and has halves.
  Weight weight = Weight::kLight;

  // Bind() sets these.
  const void* operands[kMaxArrays];
  Broadcast broadcasts[kMaxArrays];
  void* results[kMaxArrays];
};

// Nothing if `op` is past one of the limits above.
std::optional<Program> Compile(const Elementwise& op);

// The program for one launch, whose operands are broadcast to `shape`.
absl::StatusOr<Program> Bind(const Elementwise& op, const KernelArgs& args, const Shape& shape);

}  // namespace gpulane
