#include "client/cli/commands/step_commands.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "client/cli/args/common_flags.h"
#include "client/cli/args/flags.h"
#include "client/cli/steps/chain.h"
#include "client/cli/steps/step_table.h"

namespace gpulane::cli {
namespace {

constexpr size_t kHelpColumns = 100;

constexpr std::string_view kChainHelp = R"(
Each step is also a command, whose --help lists its flags. An operand is a number, a list such as
1,2,3, a file or a name. --as NAME names a step's result, IN is named input, and --from NAME makes a
step read that and not the result before it.

)";

// A step's own flags take the place of those for files that have the same names.
void AddStepFlags(CLI::App& command, const StepKind& kind, Arguments& a) {
  AddComputeFlags(command, a);
  CLI::App alone;
  alone.set_help_flag();
  StepArguments unused;
  kind.add_flags(alone, unused);
  for (const std::string& flag : FlagsOf(alone)) {
    if (CLI::Option* taken = command.get_option_no_throw(flag)) command.remove_option(taken);
  }

  a.steps = {{.name = kind.name}};
  kind.add_flags(command, a.steps[0]);
  // Only for the help, as STEPS is.
  for (const std::string& operand : kind.operands) command.add_option(operand)->type_name("");
  if (a.steps[0].message.has_sort()) {
    command.add_option("--by-column", a.key_column, "Sort whole rows by this column")
        ->type_name("NAME")
        ->excludes("--axis", "--by", "--column", "--dtype");
  }
  if (a.steps[0].message.has_reduce()) {
    command.add_option("--by-column", a.key_column, "Reduce the rows of each key in this column")
        ->type_name("NAME")
        ->excludes("--axis", "--by", "--keep-dims", "--with", "--dtype", "--normalize");
  }
}

std::string StepsHelp() {
  std::string text = "Steps:\n";
  for (const StepKind& kind : StepKinds()) {
    if (!kind.function) absl::StrAppendFormat(&text, "  %-28s%s\n", kind.Usage(), kind.help);
  }
  return absl::StrCat(text, "\n", FunctionsHelp(), kChainHelp);
}

void AddRun(CLI::App& app, Arguments& a) {
  CLI::App& command =
      AddCommand(app, "run", "Run several steps in one call",
                 "gpulane run x.npy 'convolve --mask 1,2,1 | abs | greater 0.5 | reduce --op sum'");
  command.footer(StepsHelp() + command.get_footer());
  AddComputeFlags(command, a);
  // Only for the help: IN takes every word, and TakeChain() takes the last one back.
  command.add_option("STEPS", "Steps with | between them")->type_name("");
  auto* plan =
      command.add_option("--plan", a.plan, "In place of STEPS, a JSON file of steps and outputs")
          ->type_name("FILE");
  command.add_option("--input", a.plan_inputs, "A further array for the plan; may be repeated")
      ->type_name("NAME=FILE")
      ->allow_extra_args(false)
      ->needs(plan);
  command.add_option("--outputs", a.outputs, "The names to return [the last step's results]")
      ->type_name("NAME[,NAME]")
      ->delimiter(',')
      ->allow_extra_args(false);
}

absl::Status TakeChain(Arguments& a) {
  const bool one = a.output_dir.empty();
  if (!a.plan.empty())
    return one && a.inputs.size() > 1 ? InvalidArgument("--plan excludes STEPS") : absl::OkStatus();
  if (one && a.inputs.size() > 2)
    return InvalidArgument("STEPS go in one pair of quotes, and several inputs need --output-dir");
  if (a.inputs.size() < 2) return InvalidArgument("STEPS or --plan is required");
  ASSIGN_OR_RETURN(a.steps, ParseChain(a.inputs.back()));
  a.inputs.pop_back();
  return absl::OkStatus();
}

// The operands are the last words, and at least one word stays an input. Optional ones begin
// with a number.
absl::Status TakeOperands(const StepKind& kind, Arguments& a) {
  auto first = a.inputs.end() - std::min(std::ssize(a.inputs) - 1, std::ssize(kind.operands));
  double number = 0;
  while (kind.optional_operands > 0 && first != a.inputs.end() &&
         !absl::SimpleAtod(first->substr(0, first->find(',')), &number))
    ++first;
  a.steps[0].operands.assign(first, a.inputs.end());
  a.inputs.erase(first, a.inputs.end());
  return CheckOperands(a.steps[0]);
}

}  // namespace

void AddStepCommands(CLI::App& app, std::string_view command, Arguments& a) {
  const StepKind* named = FindStepKind(command);
  for (const StepKind& kind : StepKinds()) {
    CLI::App& added = AddCommand(app, kind.name, kind.help, kind.example);
    if (const std::string alias = absl::StrReplaceAll(kind.name, {{"-", "_"}}); alias != kind.name)
      added.alias(alias);
    if (kind.function) added.group("");
    if (&kind == named) AddStepFlags(added, kind, a);
  }
  AddRun(app, a);
}

std::string FunctionsHelp() {
  std::string text = "Elementwise functions:";
  size_t column = text.size();
  std::string_view comma;
  for (const StepKind& kind : StepKinds()) {
    if (!kind.function) continue;
    const std::string usage = kind.Usage();
    column += usage.size() + 2;
    const bool wraps = column >= kHelpColumns;
    absl::StrAppend(&text, std::exchange(comma, ","), wraps ? "\n" : " ", usage);
    if (wraps) column = usage.size();
  }
  return text + "\n";
}

absl::Status TakeSteps(Arguments& a) {
  if (a.command == "run") return TakeChain(a);
  const StepKind* kind = FindStepKind(a.command);
  return kind != nullptr ? TakeOperands(*kind, a) : absl::OkStatus();
}

}  // namespace gpulane::cli
