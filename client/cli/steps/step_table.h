// The table of steps. The commands, chains, help and completion all follow from it, and its
// elementwise functions follow from the contract.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "CLI/CLI.hpp"
#include "client/cli/args/arguments.h"

namespace gpulane::cli {

struct StepKind {
  // With dashes. It may be typed with underscores too.
  std::string name;
  std::string help;
  // A line for the shell, in which the step is a command.
  std::string example;
  // Sets the operation of `step.message`, and declares the flags that fill in the rest of `step`.
  // They are the same on the step's command and in a chain.
  std::function<void(CLI::App& command, StepArguments& step)> add_flags;
  // What the help calls the words that follow the step's name, of which the last may be optional.
  std::vector<std::string> operands;
  size_t optional_operands = 0;
  // It is an elementwise function. There are many, so the help only names them.
  bool function = false;

  // As in "sequence [START] [STEP]".
  std::string Usage() const;
};

std::span<const StepKind> StepKinds();

// Whether a function's operand is the name of a type.
inline bool TakesType(v1::Function function) {
  return function == v1::FUNCTION_CAST || function == v1::FUNCTION_ASTYPE;
}

// Null if there is none.
const StepKind* FindStepKind(std::string_view typed);

// What the kind of the input's file means to an operation, in a typed step or a plan's.
struct FileRules {
  // It changes values, and so leaves an image's alpha channel alone. Others take that along.
  bool spares_alpha = false;
  // Its default axis depends on whether it reads sound, an image or a table.
  bool has_default_axis = false;
};

FileRules FileRulesOf(const v1::Step& step);

// Refuses too few operands, or too many.
absl::Status CheckOperands(const StepArguments& step);

}  // namespace gpulane::cli
