#include "client/cli/steps/step_table.h"

#include <algorithm>

#include "absl/base/no_destructor.h"
#include "absl/log/check.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/cli/args/flags.h"
#include "client/cli/steps/axis_flags.h"
#include "client/cli/steps/shape_steps.h"
#include "client/cli/steps/signal_steps.h"
#include "client/cli/steps/spectrum_steps.h"
#include "client/cli/steps/total_steps.h"
#include "client/cli/steps/window_steps.h"
#include "client/formats/table/cell.h"

namespace gpulane::cli {
namespace {

void AddIncrement(CLI::App& command, StepArguments& step) {
  v1::Increment& how = *step.message.mutable_increment();
  AddParsed(command, "--by", "N", "What to add [1]", [&](const std::string& text) {
    const std::optional<Number> by = ParseNumber(text, '.');
    if (!by || text.find(',') != std::string::npos)
      return InvalidArgument(Quote(text), " is not a number");
    by->whole ? how.set_by_integer(absl::StrCat(*by->whole)) : how.set_by(by->value);
    return absl::OkStatus();
  });
}

void AddSort(CLI::App& command, StepArguments& step) {
  v1::Sort& how = *step.message.mutable_sort();
  command.add_flag_callback("--descending", [&] { how.set_descending(true); }, "Largest first");
  auto* indices = command.add_flag_callback(
      "--indices", [&] { how.set_indices(true); },
      "Give the positions, from 0, and not the values");
  AddParsed(command, "--top", "N", "Keep only the first N", [&](const std::string& text) {
    int64_t top = 0;
    if (!absl::SimpleAtoi(text, &top) || top < 0)
      return InvalidArgument(Quote(text), " is not a count");
    how.set_top(top);
    return absl::OkStatus();
  });
  AddAxis(command, "the last; time for sound", step, how);
  command.add_option("--by", step.keys, "Put IN in the order of the keys in this file")
      ->type_name("KEYS")
      ->excludes(indices);
}

void AddScan(CLI::App& command, StepArguments& step) {
  v1::Scan& how = *step.message.mutable_scan();
  const std::vector<std::pair<std::string, v1::Reduction>> ops = {{"sum", v1::REDUCTION_SUM},
                                                                  {"prod", v1::REDUCTION_PROD},
                                                                  {"min", v1::REDUCTION_MIN},
                                                                  {"max", v1::REDUCTION_MAX}};
  AddChoice(command, "--op", "What to compute [sum]", ops,
            [&](v1::Reduction op) { how.set_op(op); });
  command.add_flag_callback(
      "--exclusive", [&] { how.set_exclusive(true); }, "Leave each element out of its own total");
  AddAxis(command, "all elements; time for sound", step, how);
}

void AddGather(CLI::App& command, StepArguments& step) {
  v1::Gather& how = *step.message.mutable_gather();
  AddAxis(command, "all elements, in C order", step, how);
  command.add_flag_callback(
      "--along-axis", [&] { how.set_along_axis(true); }, "Each line has its own indices");
}

void AddScatter(CLI::App& command, StepArguments& step) {
  AddAxis(command, "all elements, in C order", step, *step.message.mutable_scatter());
}

void AddConcatenate(CLI::App& command, StepArguments& step) {
  AddAxis(command, "0", step, *step.message.mutable_concatenate());
}

void AddSearch(CLI::App& command, StepArguments& step) {
  v1::Search& how = *step.message.mutable_search();
  command.add_flag_callback(
      "--right", [&] { how.set_right(true); }, "A value goes after its equals, and not before");
  command.add_flag_callback(
      "--swap", [&] { how.set_swap(true); }, "IN has the values, and the operand is sorted");
}

void AddReverse(CLI::App& command, StepArguments& step) {
  AddAxis(command, "all axes; time for sound", step, *step.message.mutable_reverse());
}

void AddFilter(CLI::App& command, StepArguments& step) {
  v1::Filter& how = *step.message.mutable_filter();
  command.add_flag_callback(
      "--indices", [&] { how.set_indices(true); }, "Give their positions too");
}

void AddPartition(CLI::App& /*command*/, StepArguments& step) { step.message.mutable_partition(); }

void AddUnique(CLI::App& command, StepArguments& step) {
  v1::Unique& how = *step.message.mutable_unique();
  command.add_flag_callback("--counts", [&] { how.set_counts(true); }, "Give their counts too");
  command.add_flag_callback(
      "--indices", [&] { how.set_indices(true); },
      "Give the position at which each first occurs too");
  command.add_flag_callback(
      "--inverse", [&] { how.set_inverse(true); }, "Give each element's position among them too");
}

void AddCopy(CLI::App& /*command*/, StepArguments& step) { step.message.mutable_copy(); }

void AddGenerate(CLI::App& command, StepArguments& step) {
  v1::Generate& how = *step.message.mutable_generate();
  AddParsed(command, "--shape", "N[,N]", "Of the result [the input's]",
            [&](const std::string& text) { return ParseIntegers(text, *how.mutable_shape()); });
  AddChoice(command, "--dtype", "Of the result", ChoicesOf<v1::Dtype>(),
            [&](v1::Dtype dtype) { how.set_dtype(dtype); });
}

void AddFill(CLI::App& command, StepArguments& step) {
  AddGenerate(command, step);
  step.message.mutable_generate()->set_fill(0);
}

std::vector<StepKind> Operations() {
  const std::string high = "gpulane greater x.npy 9 -o high.npy; ";
  return {
      {"increment", "Add a number to every element",
       "gpulane increment counts.npy --by 5 -o out.npy", AddIncrement},
      {"sort", "Sort, stably, with NaN last", "gpulane sort scores.npy --descending --top 10",
       AddSort},
      {"scan", "Running totals", "gpulane scan sales.csv --column total -o to-date.csv", AddScan},
      {"gather",
       "Pick elements by their positions",
       "gpulane gather x.npy 3,1,2",
       AddGather,
       {"INDICES"}},
      {"scatter",
       "Replace the elements at some positions",
       "gpulane scatter x.npy 0,2 7,9",
       AddScatter,
       {"INDICES", "VALUES"}},
      {"concatenate",
       "Put another array after the input",
       "gpulane concatenate x.npy x.npy -o twice.npy",
       AddConcatenate,
       {"OPERAND"}},
      {"searchsorted",
       "Where values would go in the sorted input",
       "gpulane sort x.npy -o sorted.npy; gpulane searchsorted sorted.npy 2,5",
       AddSearch,
       {"VALUES"}},
      {"reverse", "Put elements in the opposite order", "gpulane reverse x.npy", AddReverse},
      {"filter",
       "Keep the elements where a condition is true",
       high + "gpulane filter x.npy high.npy",
       AddFilter,
       {"CONDITION"}},
      {"partition",
       "Put first the elements where a condition is true",
       high + "gpulane partition x.npy high.npy -o {}.npy",
       AddPartition,
       {"CONDITION"}},
      {"unique", "The distinct elements, sorted", "gpulane unique scores.npy --counts", AddUnique},
      {"copy", "The input, unchanged", "gpulane copy x.npy -o out.npy --timing", AddCopy},
      {"fill", "An array of one value", "gpulane fill x.npy 7 -o sevens.npy", AddFill, {"VALUE"}},
      {"sequence",
       "An array of evenly spaced values",
       "gpulane sequence x.npy 0 0.5 --dtype float32",
       AddGenerate,
       {"START", "STEP"},
       2},
  };
}

std::string WithDashes(std::string_view name) { return absl::StrReplaceAll(name, {{"_", "-"}}); }

StepKind FunctionStep(std::string_view name, v1::Function function) {
  const std::string names = absl::AsciiStrToUpper(
      v1::Function_descriptor()->FindValueByNumber(function)->options().GetExtension(v1::operands));
  StepKind kind{.name = WithDashes(name),
                .operands = absl::StrSplit(names, ' ', absl::SkipEmpty()),
                .function = true};
  const bool swaps = !kind.operands.empty();
  kind.add_flags = [function, swaps](CLI::App& command, StepArguments& step) {
    v1::Transform& how = *step.message.mutable_transform();
    how.set_function(function);
    CLI::Option* swap = command.add_flag_callback(
        "--swap", [&] { how.set_swap(true); }, "Let the input and the first operand change places");
    if (!swaps) swap->group("");
  };

  std::string sample;
  for (size_t i = 0; i < kind.operands.size(); ++i) absl::StrAppend(&sample, " ", 2 + 3 * i);
  // Its type is a field of the step, and no array.
  if (TakesType(function)) {
    kind.operands = {"TYPE"};
    sample = " float32";
  }
  kind.help = absl::StrCat("Compute ", name, "(IN", kind.operands.empty() ? "" : ", ",
                           absl::StrJoin(kind.operands, ", "), ") for each element");
  kind.example = absl::StrCat("gpulane ", kind.name, " x.npy", sample, " -o out.npy");
  return kind;
}

}  // namespace

std::string StepKind::Usage() const {
  std::string usage = name;
  for (size_t i = 0; i < operands.size(); ++i) {
    const bool optional = i + optional_operands >= operands.size();
    absl::StrAppend(&usage, " ", optional ? absl::StrCat("[", operands[i], "]") : operands[i]);
  }
  return usage;
}

std::span<const StepKind> StepKinds() {
  static const absl::NoDestructor<std::vector<StepKind>> kinds([] {
    std::vector<StepKind> all;
    for (const auto rows :
         {WindowSteps, SignalSteps, SpectrumSteps, Operations, TotalSteps, ShapeSteps})
      std::ranges::move(rows(), std::back_inserter(all));
    for (const auto& [name, function] : ChoicesOf<v1::Function>())
      all.push_back(FunctionStep(name, function));
    return all;
  }());
  return *kinds;
}

const StepKind* FindStepKind(std::string_view typed) {
  const std::span<const StepKind> kinds = StepKinds();
  const auto found = std::ranges::find(kinds, WithDashes(typed), &StepKind::name);
  return found != kinds.end() ? &*found : nullptr;
}

FileRules FileRulesOf(const v1::Step& step) {
  switch (step.operation_case()) {
    case v1::Step::kConvolve:
    case v1::Step::kRankFilter:
    case v1::Step::kIir:
    case v1::Step::kFft:
    case v1::Step::kScan: return {.spares_alpha = true, .has_default_axis = true};
    case v1::Step::kIncrement:
    case v1::Step::kTransform: return {.spares_alpha = true};
    case v1::Step::kSort:
    case v1::Step::kPad:
    case v1::Step::kRoll:
    case v1::Step::kRepeat:
    case v1::Step::kResample:
    case v1::Step::kStft:
    case v1::Step::kWelch:
    case v1::Step::kReverse: return {.has_default_axis = true};
    case v1::Step::kReduce:
    case v1::Step::kGather:
    case v1::Step::kFilter:
    case v1::Step::kPartition:
    case v1::Step::kUnique:
    case v1::Step::kGenerate:
    case v1::Step::kCopy:
    case v1::Step::kReshape:
    case v1::Step::kSlice:
    case v1::Step::kTranspose:
    case v1::Step::kBroadcast:
    case v1::Step::kConcatenate:
    case v1::Step::kScatter:
    case v1::Step::kSearch:
    case v1::Step::kQuantile:
    case v1::Step::kHistogram:
    case v1::Step::kReduceByKey:
    case v1::Step::OPERATION_NOT_SET: break;
  }
  return {};
}

absl::Status CheckOperands(const StepArguments& step) {
  const StepKind* kind = FindStepKind(step.name);
  CHECK(kind != nullptr) << step.name;
  const size_t most = kind->operands.size();
  const size_t least = most - kind->optional_operands;
  if (step.operands.size() > most)
    return InvalidArgument(step.name, " has no use for ", Quote(step.operands[most]));
  if (step.operands.size() < least) {
    return InvalidArgument(step.name, " needs ", least, least == 1 ? " operand" : " operands",
                           ", as in ", kind->Usage());
  }
  return absl::OkStatus();
}

}  // namespace gpulane::cli
