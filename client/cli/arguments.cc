#include "client/cli/arguments.h"

#include <iostream>
#include <map>

#include "absl/strings/str_split.h"
#include "base/version.h"
#include "client/cli/chain.h"
#include "client/cli/flags.h"
#include "client/cli/step_flags.h"

namespace gpulane::cli {
namespace {

void AddFileFlags(CLI::App& command, Arguments& a) {
  const std::string group = "Files";
  command.add_option("IN", a.input, ".npy, CSV or text, WAV or PNG; - is standard input")
      ->required()
      ->type_name("");
  command
      .add_option("-o,--output", a.output,
                  ".npy, .csv, .tsv, .txt, .wav or .png [text on standard output]")
      ->type_name("FILE")
      ->group(group);
  command
      .add_option("--column", a.column, "Read one column or channel, by name or by number from 1")
      ->type_name("NAME")
      ->group(group);
  AddParsed(command, "--dtype", "TYPE", "Convert the input to this type first, such as float32",
            [&](const std::string& text) -> absl::Status {
    ASSIGN_OR_RETURN(a.dtype, ParseDtype(text));
              return absl::OkStatus();
            })
      ->group(group);
  command
      .add_flag("--normalize", a.normalize, "Scale sound to its peak, or stretch an image's range")
      ->group(group);
  AddInteger(command, "--rate", "Take IN as sound, with this many samples a second", 1,
             [&](int rate) { a.rate = rate; })
      ->group(group);
  AddChoice<char>(command, "--delimiter", "Between a table's cells, if not as guessed",
                  {{",", ','},
                   {";", ';'},
                   {"|", '|'},
                   {"tab", '\t'},
                   {"space", kSpaces},
                   {"none", kNoDelimiter}},
                  [&](char delimiter) { a.table.delimiter = delimiter; })
      ->group(group);
  AddChoice<char>(command, "--decimal", "A table's decimal mark, if not as guessed",
                  {{".", '.'}, {",", ','}}, [&](char mark) { a.table.decimal = mark; })
      ->group(group);
  command
      .add_flag_callback(
          "--header", [&] { a.table.header = true; }, "A table's first row has names")
      ->group(group);
  command
      .add_flag_callback(
          "--no-header", [&] { a.table.header = false; }, "A table's first row has data")
      ->group(group);
}

void AddDaemonFlags(CLI::App& command, Arguments& a) {
  const std::string group = "Daemon";
  AddParsed(command, "--server", "ADDR",
            "HOST:PORT or unix:PATH; of several, the first that answers",
            [&](const std::string& text) {
              a.servers = absl::StrSplit(text, ',', absl::SkipWhitespace());
              return a.servers.empty() ? InvalidArgument("the address is empty") : absl::OkStatus();
            })
      ->envname("GPULANE_SERVER")
      ->group(group);
  command
      .add_flag("--no-spawn", a.no_spawn, "Fail if no daemon is running, and start no private one")
      ->group(group);
  AddParsed(command, "--timeout", "TIME", "Seconds, or such as 500ms or 2m [none]",
            [&](const std::string& text) {
              absl::Duration& timeout = a.call.timeout;
              const bool read =
                  absl::ParseDuration(text, &timeout) || absl::ParseDuration(text + "s", &timeout);
              return read && timeout > absl::ZeroDuration()
                         ? absl::OkStatus()
                         : InvalidArgument(Quote(text), " is not a time, such as 30 or 500ms");
            })
      ->group(group);
  command.add_flag("--json", a.json, "Print one JSON object on standard output")->group(group);
}

CLI::App& AddComputeCommand(CLI::App& app, const std::string& name, const std::string& help,
                            const std::string& example, Arguments& a) {
  const std::string group = "Daemon";
  CLI::App& command =
      *app.add_subcommand(name, help)->footer("Example: gpulane " + name + " " + example);
  AddFileFlags(command, a);
  AddDaemonFlags(command, a);
  AddChoice<Transport>(
      command, "--transport", "How the data travels",
      {{"auto", Transport::kAuto}, {"unary", Transport::kUnary}, {"stream", Transport::kStream}},
      [&](Transport transport) { a.call.transport = transport; })
      ->group(group);
  AddInteger(command, "--device", "The daemon's device to use [the least loaded]", 0,
             [&](int device) { a.call.device = device; })
      ->group(group);
  command
      .add_flag("--timing", a.timing, "Print the device and where the time went, on standard error")
      ->group(group);
  return command;
}

constexpr std::string_view kStepsHelp = R"(Steps:
  increment, convolve, sort, reduce, scan: with the flags of those commands
  add A, subtract A, multiply A, divide A, minimum A, maximum A
  equal A, not_equal A, less A, less_equal A, greater A, greater_equal A
  abs, negate, square, sqrt, exp, log, clip LOW HIGH, where A B, cast TYPE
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
  command.get_formatter()->enable_footer_formatting(false);
  auto* steps = AddParsed(command, "STEPS", "", "Steps with | between them",
                          [&](const std::string& text) -> absl::Status {
    ASSIGN_OR_RETURN(a.steps, ParseChain(text));
                            return absl::OkStatus();
                          });
  auto* plan =
      command.add_option("--plan", a.plan, "In place of STEPS, a JSON file of steps and outputs")
          ->type_name("FILE")
          ->excludes(steps);
  command.add_option("--input", a.plan_inputs, "A further array for the plan; may be repeated")
      ->type_name("NAME=FILE")
      ->allow_extra_args(false)
      ->needs(plan);
  command.add_option("--outputs", a.outputs, "The names to return [the last step's results]")
      ->type_name("NAME[,NAME]")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.callback([&a] {
    if (a.steps.empty() && a.plan.empty()) throw CLI::RequiredError("STEPS or --plan");
  });
}

}  // namespace

std::variant<Arguments, int> ParseArguments(int argc, char** argv) {
  Arguments a;
  CLI::App app("Runs array operations on a host's GPUs, through the gpulaned daemon.", "gpulane");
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
  AddFileFlags(*app.add_subcommand("convert", "Change a file's format; needs no daemon")
                    ->footer("Example: gpulane convert table.csv -o table.npy"),
               a);
  AddDaemonFlags(*app.add_subcommand("devices", "List the daemon's devices and their load"), a);
  AddDaemonFlags(*app.add_subcommand("health", "Exit with 0 if a daemon is serving"), a);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    std::cerr << "gpulane: " << error.what() << "\nRun with --help for the flags.\n";
    return 2;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return 2;
  }
  a.command = app.get_subcommands().front()->get_name();
  if (steps.contains(a.command)) a.steps = {steps[a.command]};
  return a;
}

}  // namespace gpulane::cli
