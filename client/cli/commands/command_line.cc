#include "client/cli/commands/command_line.h"

#include <iostream>

#include "base/version.h"
#include "client/cli/args/common_flags.h"
#include "client/cli/args/completion.h"
#include "client/cli/args/flags.h"
#include "client/cli/commands/step_commands.h"
#include "client/cli/files/stored.h"
#include "client/cli/output/messages.h"
#include "client/cli/steps/chain.h"

namespace gpulane::cli {
namespace {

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
  CLI::App& list =
      AddCommand(arrays, "list", "List the stored arrays", "gpulane arrays list --json");
  list.add_flag("--all", a.all_callers, "Those of every caller; only for an operator");
  AddDaemonFlags(list, a);
  CLI::App& remove =
      AddCommand(arrays, "delete", "Delete stored arrays", stored + "arrays delete $x");
  remove.add_option("HANDLES", a.handles, "Each as @HANDLE")->required()->type_name("");
  AddDaemonFlags(remove, a);
}

void AddJobs(CLI::App& app, Arguments& a) {
  AddDaemonFlags(
      AddCommand(app, "jobs", "List the calls that are queued or running, and what callers use",
                 "gpulane jobs --json"),
      a);
  CLI::App& top =
      AddCommand(app, "top", "Watch the daemon's load and its calls", "gpulane top --count 1");
  AddTime(top, "--interval", "Between updates [1s]", a.top.interval);
  AddInteger(top, "--count", "Stop after this many updates [none on a terminal, and otherwise 1]",
             1, [&](int count) { a.top.count = count; });
  AddDaemonFlags(top, a);
  CLI::App& cancel = AddCommand(app, "cancel", "Stop calls that are queued or running",
                                "gpulane cancel 5f0c1a2b3c4d5e6f");
  cancel.add_option("REQUEST_IDS", a.request_ids, "As gpulane jobs shows them")
      ->required()
      ->type_name("");
  AddDaemonFlags(cancel, a);
  cancel.remove_option(cancel.get_option("--json"));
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
  AddInteger(command, "--connections", "How many the callers share [one for each]", 1,
             [&](int count) { bench.connections = count; });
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
  AddDryRun(command, a);
  command.remove_option(command.get_option("--retry-for"));
}

// What CLI11 cannot check or fill in.
absl::Status Finalize(Arguments& a) {
  RETURN_IF_ERROR(TakeSteps(a));
  if (a.inputs.size() > 1 && a.output_dir.empty())
    return InvalidArgument(Quote(a.inputs[1]), " is a second input, which needs --output-dir");
  if (!a.inputs.empty()) a.input = a.inputs[0];
  a.call.timeline = !a.trace.empty();
  a.call.store = a.output == kToStore;
  if (a.call.store && (a.normalize || a.key_column || (a.steps.empty() && a.plan.empty()))) {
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
  if (double number = 0; word.starts_with('-') && absl::SimpleAtod(word, &number))
    return absl::StrCat(Quote(word), " is read as a flag; put -- before it, after all flags");
  if (word.starts_with('-')) {
    const std::string flag = word.substr(0, word.find('='));
    return absl::StrCat(command.get_name(), " has no flag ", Quote(flag),
                        DidYouMean(flag, FlagsOf(command)));
  }
  std::vector<std::string> commands;
  for (const CLI::App* each : command.get_subcommands({})) commands.push_back(each->get_name());
  if (commands.empty()) return absl::StrCat(command.get_name(), " has no use for ", Quote(word));
  return absl::StrCat(Quote(word), " is not a command", DidYouMean(word, commands));
}

}  // namespace

std::variant<Arguments, int> ParseArguments(int argc, char** argv) {
  Arguments a;
  CLI::App app("Runs array operations on a host's GPUs, through the gpulaned daemon.", "gpulane");

  app.set_version_flag("--version", kVersion);
  app.require_subcommand(0, 1);

  const bool completing = argc > 1 && argv[1] == kCompleteCommand;
  const int first = completing ? 2 : 1;
  AddStepCommands(app, first < argc ? argv[first] : "", a);
  AddArrays(app, a);
  AddJobs(app, a);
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

  app.footer(FunctionsHelp() + "\nExample: gpulane convolve --help");

  if (completing) return Print(Complete(app, {argv + 2, argv + argc})).ok() ? 0 : 1;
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
  if (const absl::Status status = Finalize(a); !status.ok()) return refuse(status.message());
  return a;
}

}  // namespace gpulane::cli
