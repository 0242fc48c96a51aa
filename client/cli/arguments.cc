#include "client/cli/arguments.h"

#include <iostream>
#include <map>

#include "absl/strings/str_split.h"
#include "base/byte_size.h"
#include "base/version.h"
#include "client/cli/chain.h"
#include "client/cli/flags.h"
#include "client/cli/printing.h"
#include "client/cli/step_flags.h"
#include "client/cli/stored.h"

namespace gpulane::cli {
namespace {

void AddFileFlags(CLI::App& command, Arguments& a) {
  const std::string group = "Files";
  command
      .add_option("IN", a.input, ".npy, CSV or text, WAV or PNG; - for standard input; or @HANDLE")
      ->required()
      ->type_name("");
  command
      .add_option("-o,--output", a.output,
                  ".npy, .csv, .tsv, .txt, .wav or .png; @ stores it [text on standard output]")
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
  auto* rate_flag =
      AddInteger(command, "--rate", "Take IN as sound, with this many samples a second", 1,
                 [&](int rate) { a.rate = rate; })
          ->group(group);
  auto* raw = AddChoice(command, "--raw", "IN has only little-endian elements, of this type",
                        ChoicesOf<Dtype>(), [&](Dtype dtype) { a.raw = dtype; })
                  ->group(group);
  AddInteger(command, "--channels", "Of raw sound, interleaved [1]", 1,
             [&](int channels) { a.channels = channels; })
      ->needs(raw, rate_flag)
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

void AddCredentialFlags(CLI::App& command, Arguments& a) {
  const std::string group = "Credentials";
  Credentials& c = a.credentials;
  const auto add = [&](const char* flag, const char* variable, std::string& target,
                       const char* type, const char* help) {
    command.add_option(flag, target, help)->type_name(type)->envname(variable)->group(group);
  };
  command.add_flag("--tls", c.tls, "Use TLS, as each --tls- flag implies")
      ->envname("GPULANE_TLS")
      ->group(group);
  add("--tls-ca", "GPULANE_TLS_CA", c.ca_file, "FILE",
      "Who signs the daemon's certificate [the system's authorities]");
  add("--tls-cert", "GPULANE_TLS_CERT", c.certificate_file, "FILE", "Your certificate chain");
  add("--tls-key", "GPULANE_TLS_KEY", c.key_file, "FILE", "Its key");
  add("--tls-name", "GPULANE_TLS_NAME", c.server_name, "NAME",
      "The name in the daemon's certificate [the address's]");
  add("--token-file", "GPULANE_TOKEN_FILE", a.token_file, "FILE",
      "Your bearer token [the variable GPULANE_TOKEN]");
  command.add_flag("--insecure", c.insecure, "Send the token to another host even without TLS")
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
  AddTime(command, "--timeout", "Seconds, or such as 500ms or 2m [none]", a.call.timeout)
      ->group(group);
  command.add_flag("--json", a.json, "Print one JSON object on standard output")->group(group);
  AddCredentialFlags(command, a);
}

void AddCallFlags(CLI::App& command, Arguments& a) {
  const std::string group = "Daemon";
  AddDaemonFlags(command, a);
  std::vector<std::pair<std::string, Transport>> transports;
  for (const auto each : {Transport::kAuto, Transport::kUnary, Transport::kStream,
                          Transport::kParallel, Transport::kShared, Transport::kFlow}) {
    transports.emplace_back(NameOf(each), each);
  }
  AddChoice(command, "--transport", "How the data travels", transports, [&](Transport transport) {
    a.call.transport = transport;
  })->group(group);
  AddInteger(command, "--device", "The daemon's device to use [the least loaded]", 0,
             [&](int device) { a.call.device = device; })
      ->group(group);
}

void AddExpiry(CLI::App& command, Arguments& a) {
  AddTime(command, "--expiry", "Delete what is stored after this long unused [the daemon's limit]",
          a.call.expiry)
      ->group("Daemon");
}

CLI::App& AddComputeCommand(CLI::App& app, const std::string& name, const std::string& help,
                            const std::string& example, Arguments& a) {
  CLI::App& command =
      *app.add_subcommand(name, help)->footer("Example: gpulane " + name + " " + example);
  AddFileFlags(command, a);
  AddCallFlags(command, a);
  AddExpiry(command, a);
  AddInteger(command, "--block", "Frames at a time, from raw to raw [4096 from a pipe]", 1,
             [&](int frames) { a.block = frames; })
      ->needs("--raw")
      ->group("Files");
  command
      .add_flag("--timing", a.timing, "Print the device and where the time went, on standard error")
      ->group("Daemon");
  return command;
}

void AddArrays(CLI::App& app, Arguments& a) {
  CLI::App& arrays =
      *app.add_subcommand("arrays", "Keep arrays on a device between commands")
           ->require_subcommand(1)
           ->footer("Example: x=$(gpulane arrays put x.npy); gpulane reduce $x --op sum");
  CLI::App& put = *arrays.add_subcommand("put", "Store IN, and print its @HANDLE");
  AddFileFlags(put, a);
  for (const char* flag : {"--output", "--normalize"}) put.remove_option(put.get_option(flag));
  AddCallFlags(put, a);
  AddExpiry(put, a);
  CLI::App& get = *arrays.add_subcommand("get", "Fetch the stored array IN");
  AddFileFlags(get, a);
  AddCallFlags(get, a);
  for (const char* flag : {"--device", "--json"}) get.remove_option(get.get_option(flag));
  get.get_option("IN")->check(
      [](const std::string& text) { return HandleIn(text) ? "" : "it must be @HANDLE"; });
  AddDaemonFlags(*arrays.add_subcommand("list", "List the stored arrays"), a);
  CLI::App& remove = *arrays.add_subcommand("delete", "Delete stored arrays");
  remove.add_option("HANDLES", a.handles, "Each as @HANDLE")->required()->type_name("");
  AddDaemonFlags(remove, a);
}

CLI::Option* AddShape(CLI::App& command, const std::string& flag, const std::string& help,
                      Shape& shape) {
  return AddParsed(command, flag, "N[,N]", help, [&shape](const std::string& text) {
    shape.clear();
    for (const std::string_view each : absl::StrSplit(text, absl::ByAnyChar(",x"))) {
      if (!absl::SimpleAtoi(each, &shape.emplace_back()) || shape.back() < 1)
        return InvalidArgument(Quote(each), " is not a length");
    }
    return absl::OkStatus();
  });
}

void AddBench(CLI::App& app, Arguments& a) {
  BenchArguments& bench = a.bench;
  CLI::App& command =
      *app.add_subcommand("bench", "Measure a daemon under load, on random data")
           ->footer("Example: gpulane bench convolve --shape 4096,4096 --taps 9,9 --compare");
  AddParsed(command, "STEPS", "",
            "As for run. A bare convolve has a random mask, and a bare reduce sums",
            [&](const std::string& text) -> absl::Status {
              if (text == "convolve") return absl::OkStatus();
              ASSIGN_OR_RETURN(a.steps, ParseChain(text == "reduce" ? "reduce --op sum" : text));
              return absl::OkStatus();
            })
      ->required();
  auto* size = AddParsed(command, "--size", "SIZE", "Of the input [1MiB]",
                         [&](const std::string& text) -> absl::Status {
    ASSIGN_OR_RETURN(bench.bytes, ParseBytes(text));
                           return absl::OkStatus();
                         });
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
  AddArrays(app, a);
  AddBench(app, a);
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
  if (a.command == "arrays")
    a.command += " " + app.get_subcommand("arrays")->get_subcommands().front()->get_name();
  a.call.store = a.output == kToStore;
  if (a.call.store &&
      (a.normalize || a.sort_column || !(steps.contains(a.command) || a.command == "run"))) {
    std::cerr << "gpulane: -o @ keeps a result as the daemon computes it, so not with --normalize, "
                 "--by-column, convert or get\n";
    return 2;
  }
  if (a.raw && HandleIn(a.input)) {
    std::cerr << "gpulane: --raw describes a file, and a stored array has a type already\n";
    return 2;
  }
  if (steps.contains(a.command)) a.steps = {steps[a.command]};
  return a;
}

}  // namespace gpulane::cli
