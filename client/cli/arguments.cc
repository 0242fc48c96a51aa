#include "client/cli/arguments.h"

#include <cstdlib>
#include <functional>
#include <iostream>
#include <map>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "base/version.h"
#include "client/formats/cell.h"

namespace gpulane::cli {
namespace {

using Parser = std::function<absl::Status(const std::string&)>;

// A flag whose value `parse` checks and stores.
CLI::Option* AddParsed(CLI::App& command, const std::string& flag, const std::string& type,
                       const std::string& help, const Parser& parse) {
  const auto store = [=](const std::string& text) {
    // CLI11 reports errors only by exception.
    if (const absl::Status status = parse(text); !status.ok()) {
      throw CLI::ValidationError(flag, std::string(status.message()));
    }
  };
  return command.add_option_function<std::string>(flag, store, help)->type_name(type);
}

template <typename Value>
CLI::Option* AddChoice(CLI::App& command, const std::string& flag, const std::string& help,
                       const std::vector<std::pair<std::string, Value>>& choices,
                       const std::function<void(std::type_identity_t<Value>)>& store) {
  std::string names;
  for (const auto& [name, value] : choices)
    absl::StrAppend(&names, names.empty() ? "" : ", ", name);
  return AddParsed(command, flag, "NAME", absl::StrCat(help, ": ", names),
                   [=](const std::string& text) {
                     for (const auto& [name, value] : choices) {
                       if (name != text) continue;
                       store(value);
                       return absl::OkStatus();
                     }
                     return InvalidArgument(Quote(text), " is none of ", names);
                   });
}

// A protobuf enum's values, as in MODE_SAME for "same".
template <typename Enum>
std::vector<std::pair<std::string, Enum>> ChoicesOf() {
  const google::protobuf::EnumDescriptor& values = *google::protobuf::GetEnumDescriptor<Enum>();
  std::vector<std::pair<std::string, Enum>> choices;
  for (int i = 1; i < values.value_count(); ++i) {
    const std::string name =
        absl::AsciiStrToLower(values.value(i)->name().substr(values.name().size() + 1));
    choices.emplace_back(name, static_cast<Enum>(values.value(i)->number()));
  }
  return choices;
}

// In decimal only: CLI11 would read 010 as 8.
CLI::Option* AddInteger(CLI::App& command, const std::string& flag, const std::string& help,
                        int least, const std::function<void(int)>& store) {
  return AddParsed(command, flag, "N", help, [=](const std::string& text) {
    int value = 0;
    if (!absl::SimpleAtoi(text, &value)) return InvalidArgument(Quote(text), " is not an integer");
    if (value < least) return InvalidArgument(value, " is less than ", least);
    store(value);
    return absl::OkStatus();
  });
}

constexpr int kAnyAxis = std::numeric_limits<int>::min();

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

void AddIncrement(CLI::App& app, Arguments& a) {
  CLI::App& command = AddComputeCommand(app, "increment", "Add a number to every element",
                                        "counts.npy --by 5 -o out.npy", a);
  AddParsed(command, "--by", "N", "What to add [1]", [&](const std::string& text) {
    const std::optional<Number> by = ParseNumber(text, '.');
    if (!by || text.find(',') != std::string::npos)
      return InvalidArgument(Quote(text), " is not a number");
    by->whole ? a.increment.set_by_integer(absl::StrCat(*by->whole))
              : a.increment.set_by(by->value);
    return absl::OkStatus();
  });
}

void AddConvolve(CLI::App& app, Arguments& a) {
  CLI::App& command = AddComputeCommand(app, "convolve", "Filter a signal or an image",
                                        "photo.png --mask gaussian:2 -o soft.png", a);
  command.add_option("--mask", a.mask, "A file, 1,2,1 or '1,0;0,-1', gaussian:SIGMA or box:N")
      ->required()
      ->type_name("MASK");
  AddChoice(command, "--mode", "Which outputs to keep [same]", ChoicesOf<v1::Mode>(),
            [&](v1::Mode mode) { a.convolve.set_mode(mode); });
  AddChoice(command, "--boundary", "What lies past the ends [zero; reflect for images]",
            ChoicesOf<v1::Boundary>(),
            [&](v1::Boundary boundary) { a.convolve.set_boundary(boundary); });
  command.add_flag_callback(
      "--correlate", [&] { a.convolve.set_correlate(true); }, "Use the mask reversed");
  AddParsed(command, "--axis", "N[,N]",
            "From 0; a 1-D mask runs along each [the last; time; rows and columns]",
            [&](const std::string& text) {
              for (const std::string_view each : absl::StrSplit(text, ',')) {
                if (!absl::SimpleAtoi(each, a.convolve.mutable_axes()->Add()))
                  return InvalidArgument(Quote(each), " is not an integer");
              }
              return absl::OkStatus();
            });
  command
      .add_option("--algorithm", *a.convolve.mutable_algorithm(),
                  "auto; basic or register on a GPU; direct on the CPU")
      ->type_name("NAME");
}

void AddSort(CLI::App& app, Arguments& a) {
  CLI::App& command = AddComputeCommand(app, "sort", "Sort, stably, with NaN last",
                                        "scores.npy --descending -o sorted.npy", a);
  command.add_flag_callback("--descending", [&] { a.sort.set_descending(true); }, "Largest first");
  auto* indices = command.add_flag_callback(
      "--indices", [&] { a.sort.set_indices(true); },
      "Give the positions, from 0, and not the values");
  auto* axis = AddInteger(command, "--axis", "From 0 [the last; time for sound]", kAnyAxis,
                          [&](int value) { a.sort.set_axis(value); });
  auto* keys =
      command.add_option("--by", a.sort_keys, "Put IN in the order of the keys in this file")
          ->type_name("KEYS")
          ->excludes(indices);
  command.add_option("--by-column", a.sort_column, "Sort whole rows by this column")
      ->type_name("NAME")
      ->excludes(axis, keys, command.get_option("--column"), command.get_option("--dtype"));
}

void AddReduce(CLI::App& app, Arguments& a) {
  CLI::App& command = AddComputeCommand(app, "reduce", "Reduce all elements, or one axis",
                                        "sales.csv --column total --op sum", a);
  AddChoice(command, "--op", "What to compute", ChoicesOf<v1::Reduction>(), [&](v1::Reduction op) {
    a.reduce.set_op(op);
  })->required();
  AddInteger(command, "--axis", "From 0 [all elements]", kAnyAxis,
             [&](int axis) { a.reduce.set_axis(axis); });
  command.add_flag_callback(
      "--keep-dims", [&] { a.reduce.set_keep_dims(true); }, "Keep the reduced axes, with length 1");
  command.add_flag_callback("--skip-nan", [&] { a.reduce.set_skip_nan(true); }, "Leave NaN out");
  AddInteger(command, "--ddof", "For var and std, divide by the count less this [0]", 0,
             [&](int ddof) { a.reduce.set_ddof(ddof); });
  command.add_option("--with", a.dot_with, "For dot, the other array")->type_name("FILE");
}

}  // namespace

std::variant<Arguments, int> ParseArguments(int argc, char** argv) {
  Arguments a;
  CLI::App app("Runs array operations on a host's GPUs, through the gpulaned daemon.", "gpulane");
  app.set_version_flag("--version", kVersion);
  app.require_subcommand(0, 1);
  AddIncrement(app, a);
  AddConvolve(app, a);
  AddSort(app, a);
  AddReduce(app, a);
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
  return a;
}

}  // namespace gpulane::cli
