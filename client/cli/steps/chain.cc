#include "client/cli/steps/chain.h"

#include "client/cli/args/flags.h"
#include "client/cli/steps/step_table.h"

namespace gpulane::cli {
namespace {

using Words = std::vector<std::string>;

absl::StatusOr<std::vector<Words>> Split(std::string_view text) {
  std::vector<Words> steps(1);
  bool in_word = false;
  char quote = 0;
  for (const char each : text) {
    if (quote == 0 && (each == '|' || absl::ascii_isspace(each))) {
      if (each == '|') steps.emplace_back();
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) steps.back().emplace_back();
    if (quote == 0 && (each == '"' || each == '\'')) {
      quote = each;
    } else if (each == quote) {
      quote = 0;
    } else {
      steps.back().back() += each;
    }
  }
  if (quote != 0) return InvalidArgument("a quote in the steps is never closed");
  return steps;
}

absl::StatusOr<StepArguments> ParseStep(const Words& words) {
  if (words.empty()) return InvalidArgument("the step is empty");
  const StepKind* kind = FindStepKind(words[0]);
  if (kind == nullptr) {
    Words names;
    for (const StepKind& each : StepKinds()) names.push_back(each.name);
    return InvalidArgument(Quote(words[0]), " is not a step that gpulane run --help lists",
                           DidYouMean(words[0], names));
  }
  StepArguments step{.name = words[0]};
  CLI::App command;
  command.set_help_flag();
  kind->add_flags(command, step);
  command.add_option("--from", step.from);
  command.add_option("--as", step.as)->delimiter(',')->allow_extra_args(false);
  // The operands are what is left, because CLI11 would take -inf or -.5 for a flag.
  command.allow_extras();
  absl::Status parsed;
  try {
    command.parse(Words(words.rbegin(), words.rend() - 1));
  } catch (const CLI::ParseError& error) {
    parsed = InvalidArgument(error.what());
  }
  step.operands = command.remaining();
  for (const std::string& operand : step.operands) {
    if (operand.starts_with("--"))
      return InvalidArgument(step.name, " has no flag ", Quote(operand),
                             DidYouMean(operand, FlagsOf(command)));
  }
  RETURN_IF_ERROR(parsed);
  return step;
}

}  // namespace

absl::StatusOr<std::vector<StepArguments>> ParseChain(std::string_view text) {
  ASSIGN_OR_RETURN(const std::vector<Words> split, Split(text));
  std::vector<StepArguments> steps(split.size());
  for (size_t i = 0; i < split.size(); ++i) {
    ASSIGN_OR_RETURN(steps[i], Within(LabelOf(i, split.size()), ParseStep(split[i])));
  }
  return steps;
}

std::string LabelOf(size_t index, size_t steps) {
  return steps > 1 ? absl::StrCat("steps[", index, "]") : "";
}

}  // namespace gpulane::cli
