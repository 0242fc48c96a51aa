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
    kMove,   // accumulator = argument
    kApply,  // accumulator = function(argument), or function(accumulator, argument)
    kTest,   // conditions = argument, for the next kWhere
    // These write the accumulator to place `index`.
    kKeep,
    kStore,
  };
  enum class Source : uint8_t { kAccumulator, kOperand, kTemporary, kImmediate };

  Action action;
  Source source;
  uint8_t index;
  // Never kGreater, kGreaterEqual, kSquare or kClip, which compile to others.
  Function function;
  // The function takes the argument first and the accumulator second.
  bool swapped;
  DType type;
  // What kCast gives.
  DType to;
  uint64_t immediate;
};

// Small enough to be a kernel's parameter.
struct Program {
  static constexpr int kMaxInstructions = 48;
  static constexpr int kMaxArrays = 8;
  static constexpr int kMaxTemporaries = 4;

  Instruction instructions[kMaxInstructions];
  int size = 0;
  int temporaries = 0;
  // Whether any of its types has 64 bits.
  bool wide = false;

  // Bind() sets these.
  const void* operands[kMaxArrays];
  Broadcast broadcasts[kMaxArrays];
  void* results[kMaxArrays];
};

// Nothing if `op` is past one of the limits above.
std::optional<Program> Compile(const Elementwise& op);

// The program for one launch.
absl::StatusOr<Program> Bind(const Elementwise& op, const KernelArgs& args);

}  // namespace gpulane
