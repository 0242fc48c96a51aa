#include "client/cli/commands/command_line.h"

#include <iostream>
#include <map>

#include "base/version.h"
#include "client/cli/args/common_flags.h"
#include "client/cli/args/completion.h"
#include "client/cli/args/flags.h"
#include "client/cli/files/stored.h"
#include "client/cli/output/messages.h"
#include "client/cli/steps/chain.h"
#include "client/cli/steps/step_flags.h"

namespace gpulane::cli {
namespace {

CLI::App& AddCommand(CLI::App& parent, const std::string& name, const std::string& help,
                     const std::string& example) {
  CLI::App& command = *parent.add_subcommand(name, help)->footer("Example: " + example);
  command.get_formatter()->enable_footer_formatting(false);
  return command;
}

CLI::App& AddComputeCommand(CLI::App& app, const std::string& name, const std::string& help,
                            const std::string& example, Arguments& a) {
  CLI::App& command = AddCommand(app, name, help, "gpulane " + name + " " + example);
  AddFileFlags(command, a);
  AddBatchFlags(command, a);
  AddCallFlags(command, a);
  AddExpiry(command, a);
  AddInteger(command, "--block", "Frames at a time, from raw to raw [4096 from a pipe]", 1,
             [&](int frames) { a.block = frames; })
      ->needs("--raw")
      ->group("Files");
  command.add_flag("--timing", a.timing, "Draw where the time went, on standard error")
      ->group("Daemon");
  command.add_option("--trace", a.trace, "Write the device's timeline, for ui.perfetto.dev")
      ->type_name("FILE")
      ->group("Daemon");
  return command;
}

void AddArrays(CLI::App& app, Arguments& a) {
  const std::string stored = "x=$(gpulane arrays put x.npy); gpulane ";
  CLI::App& arrays = AddCommand(app, "arrays", "Keep arrays on a device between commands",
                                stored + "reduce $x --op sum");
  arrays.require_subcommand(1);
  CLI::App& put = AddCommand(arrays, "put", "Store IN, and print its @HANDLE",
                             "gpulane arrays put x.npy --expiry 10m");
  AddFileFlags(put, a);
  for (const char* flag : {"--output", "--normalize"}) put.remove_option(put.get_option(flag));
  AddCallFlags(put, a);
  AddExpiry(put, a);
  CLI::App& get =
      AddCommand(arrays, "get", "Fetch the stored array IN", stored + "arrays get $x -o copy.npy");
  AddFileFlags(get, a);
  AddCallFlags(get, a);
  for (const char* flag : {"--device", "--json"}) get.remove_option(get.get_option(flag));
  get.get_option("IN")->check(
      [](const std::string& text) { return HandleIn(text) ? "" : "it must be @HANDLE"; });
  AddDaemonFlags(AddCommand(arrays, "list", "List the stored arrays", "gpulane arrays list --json"),
                 a);
  CLI::App& remove =
      AddCommand(arrays, "delete", "Delete stored arrays", stored + "arrays delete $x");
  remove.add_option("HANDLES", a.handles, "Each as @HANDLE")->required()->type_name("");
  AddDaemonFlags(remove, a);
}

void AddBench(CLI::App& app, Arguments& a) {
  BenchArguments& bench = a.bench;
  CLI::App& command = AddCommand(app, "bench", "Measure a daemon under load, on random data",
                                 "gpulane bench convolve --shape 4096,4096 --taps 9,9 --compare");
  AddParsed(command, "STEPS", "",
            "As for run. A bare convolve has a random mask, and a bare reduce sums",
            [&](const std::string& text) -> absl::Status {
              if (text == "convolve") return absl::OkStatus();
              ASSIGN_OR_RETURN(a.steps, ParseChain(text == "reduce" ? "reduce --op sum" : text));
              return absl::OkStatus();
            })
      ->required();
  auto* size = AddSize(command, "--size", "Of the input [1MiB]", bench.bytes);
  AddShape(command, "--shape", "Of the input, in place of --size", bench.shape)->excludes(size);
  AddChoice(command, "--dtype", "Of the input [float32]", ChoicesOf<Dtype>(),
            [&](Dtype dtype) { a.dtype = dtype; });
  AddShape(command, "--taps", "The shape of a bare convolve's mask [127]", bench.taps);
  auto* callers = AddInteger(command, "--callers", "How many call at once [1; 32 with --rate]", 1,
                             [&](int count) { bench.load.callers = count; });
  AddParsed(command, "--rate", "N", "Begin this many calls a second, and not as many as can be",
            [&bench, callers](const std::string& text) {
              double rate = 0;
              if (!absl::SimpleAtod(text, &rate) || !(rate > 0 && rate <= 1e7))
                return InvalidArgument(Quote(text), " is not a rate");
              bench.load.rate = rate;
              if (callers->empty()) bench.load.callers = 32;
              return absl::OkStatus();
            });
  AddTime(command, "--duration", "Of each measurement [3s]", bench.load.duration);
  auto* shared = command.add_flag("--in-region", bench.in_region,
                                  "Keep the input and the outputs in shared memory");
  command
      .add_flag("--compare", bench.compare,
                "Rank the convolution algorithms by their kernels' time")
      ->excludes(shared);
  AddCallFlags(command, a);
  command.remove_option(command.get_option("--retry-for"));
}

constexpr std::string_view kStepsHelp = R"(Steps:
  increment, convolve, sort, reduce, scan: with the flags of those commands
  add A, subtract A, multiply A, divide A, minimum A, maximum A
  equal A, not_equal A, less A, less_equal A, greater A, greater_equal A
  abs, negate, square, sqrt, exp, log, clip LOW HIGH, where A B, cast TYPE, copy
  gather INDICES [--axis N], reverse [--axis N], unique [--counts]
  filter CONDITION [--indices], partition CONDITION
  fill VALUE, sequence [START [STEP]]: each with [--shape N,N] [--dtype TYPE]

An operand is a number, a list such as 1,2,3, a file or a name. --as NAME names a step's result,
IN is named input, and --from NAME makes a step read that and not the result before it.

)";

void AddRun(CLI::App& app, Arguments& a) {
  CLI::App& command =
      AddComputeCommand(app, "run", "Run several steps in one call",
                        "x.npy 'convolve --mask 1,2,1 | abs | greater 0.5 | reduce --op sum'", a);
  command.footer(std::string(kStepsHelp) + command.get_footer());
  // Only for the help: IN takes every word, and ReadSteps() takes the last one back.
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

absl::Status ReadSteps(Arguments& a) {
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

// What CLI11 cannot check or fill in.
absl::Status Finalize(Arguments& a) {
  if (a.command == "run") RETURN_IF_ERROR(ReadSteps(a));
  if (a.inputs.size() > 1 && a.output_dir.empty())
    return InvalidArgument(Quote(a.inputs[1]), " is a second input, which needs --output-dir");
  if (!a.inputs.empty()) a.input = a.inputs[0];
  a.call.timeline = !a.trace.empty();
  a.call.store = a.output == kToStore;
  if (a.call.store && (a.normalize || a.sort_column || (a.steps.empty() && a.plan.empty()))) {
    return InvalidArgument(
        "-o @ keeps a result as the daemon computes it, so not with --normalize, "
        "--by-column, convert or get");
  }
  if (a.raw && HandleIn(a.input))
    return InvalidArgument("--raw describes a file, and a stored array has a type already");
  return absl::OkStatus();
}

// The innermost that was named.
CLI::App& CommandOf(CLI::App& app) {
  CLI::App* command = &app;
  while (!command->get_subcommands().empty()) command = command->get_subcommands().front();
  return *command;
}

// A word that nothing took explains more than whatever CLI11 missed because of it.
std::string Explain(CLI::App& app, const CLI::ParseError& error) {
  const std::vector<std::string> extras = app.remaining(/*recurse=*/true);
  if (extras.empty()) return error.what();
  const CLI::App& command = app.remaining().empty() ? CommandOf(app) : app;
  const std::string& word = extras[0];
  if (word.starts_with('-')) {
    const std::string flag = word.substr(0, word.find('='));
    return absl::StrCat(command.get_name(), " has no flag ", Quote(flag),
                        DidYouMean(flag, FlagsOf(command)));
  }
  std::vector<std::string> commands;
  for (const CLI::App* each : command.get_subcommands({})) commands.push_back(each->get_name());
  if (commands.empty()) return absl::StrCat(command.get_name(), " has no use for ", Quote(word));
  if (&command == &app && std::ranges::count(StepNames(), word) > 0)
    return absl::StrCat(word, " is a step, as in: gpulane run IN '", word, "'");
  return absl::StrCat(Quote(word), " is not a command", DidYouMean(word, commands));
}

}  // namespace

std::variant<Arguments, int> ParseArguments(int argc, char** argv) {
  Arguments a;
  CLI::App app("Runs array operations on a host's GPUs, through the gpulaned daemon.", "gpulane");
  app.footer("Example: gpulane convolve --help");
  app.set_version_flag("--version", kVersion);
  app.require_subcommand(0, 1);

  std::map<std::string, StepArguments> steps;
  const auto add = [&](const std::string& name, const std::string& help,
                       const std::string& example) -> CLI::App& {
    CLI::App& command = AddComputeCommand(app, name, help, example, a);
    AddStepFlags(command, steps[name] = {name});
    return command;
  };
  add("increment", "Add a number to every element", "counts.npy --by 5 -o out.npy");
  add("convolve", "Filter a signal or an image", "photo.png --mask gaussian:2 -o soft.png");
  CLI::App& sort = add("sort", "Sort, stably, with NaN last", "scores.npy --descending --top 10");
  sort.add_option("--by-column", a.sort_column, "Sort whole rows by this column")
      ->type_name("NAME")
      ->excludes("--axis", "--by", "--column", "--dtype");
  add("reduce", "Reduce all elements, or one axis", "sales.csv --column total --op sum");
  add("scan", "Running totals", "sales.csv --column total -o to-date.csv");
  AddRun(app, a);
  AddArrays(app, a);
  AddBench(app, a);
  CLI::App& convert = AddCommand(app, "convert", "Change a file's format; needs no daemon",
                                 "gpulane convert table.csv -o table.npy");
  AddFileFlags(convert, a);
  AddBatchFlags(convert, a);
  AddDaemonFlags(AddCommand(app, "devices", "List the daemon's devices and their load",
                            "gpulane devices --json"),
                 a);
  AddDaemonFlags(AddCommand(app, "health", "Exit with 0 if a daemon is serving",
                            "gpulane health --timeout 2s"),
                 a);
  std::string_view script;
  AddChoice(
      AddCommand(app, "completion", "Print a shell's script for completing commands and flags",
                 "source <(gpulane completion bash)"),
      "SHELL", "One of", CompletionScripts(), [&](std::string_view text) { script = text; })
      ->required();

  if (argc > 1 && argv[1] == kCompleteCommand)
    return Print(Complete(app, {argv + 2, argv + argc})).ok() ? 0 : 1;
  const auto refuse = [&](std::string_view why) {
    Say(why, "\nRun with --help for the ", app.get_subcommands().empty() ? "commands." : "flags.");
    return 2;
  };
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? app.exit(error) : refuse(Explain(app, error));
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return 2;
  }
  if (!script.empty()) return Print(script).ok() ? 0 : 1;
  a.command = app.get_subcommands().front()->get_name();
  if (a.command == "arrays") a.command += " " + CommandOf(app).get_name();
  if (steps.contains(a.command)) a.steps = {steps[a.command]};
  if (const absl::Status status = Finalize(a); !status.ok()) return refuse(status.message());
  return a;
}

}  // namespace gpulane::cli
