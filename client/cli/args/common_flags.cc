#include "client/cli/args/common_flags.h"

#include "absl/strings/str_split.h"
#include "base/byte_size.h"
#include "client/cli/args/flags.h"
#include "client/formats/writer.h"

namespace gpulane::cli {
namespace {

constexpr const char* kFiles = "Files";

absl::Status ParseLines(const std::string& text, TableOptions& table) {
  const std::vector<std::string_view> ends = absl::StrSplit(text, '-');
  const auto read = [](std::string_view end, int64_t& line) {
    return end.empty() || absl::SimpleAtoi(end, &line);
  };
  if (ends.size() == 2 && read(ends[0], table.first_line) && read(ends[1], table.last_line) &&
      table.first_line >= 1 && table.first_line <= table.last_line) {
    return absl::OkStatus();
  }
  return InvalidArgument(Quote(text), " is no range of lines, such as 5-80 or 5-");
}

void AddTableFlags(CLI::App& command, TableOptions& table) {
  const std::string group = "Tables";
  AddChoice<char>(command, "--delimiter", "Between the cells, if not as guessed",
                  {{",", ','},
                   {";", ';'},
                   {"|", '|'},
                   {"tab", '\t'},
                   {"space", kSpaces},
                   {"none", kNoDelimiter}},
                  [&](char delimiter) { table.delimiter = delimiter; })
      ->group(group);
  AddChoice<char>(command, "--decimal", "The decimal mark, if not as guessed",
                  {{".", '.'}, {",", ','}}, [&](char mark) { table.decimal = mark; })
      ->group(group);
  auto* header = command
                     .add_flag_callback(
                         "--header", [&] { table.header = true; }, "The first row has names")
                     ->group(group);
  auto* units =
      command
          .add_flag("--units", table.units, "The first row has names, and the second their units")
          ->group(group);
  command.add_flag_callback(
             "--no-header", [&] { table.header = false; }, "The first row has data")
      ->excludes(header, units)
      ->group(group);
  command.add_option("--encoding", table.encoding, "Of the text, if not UTF-8, such as cp1252")
      ->type_name("NAME")
      ->group(group);
  AddParsed(command, "--lines", "N-[N]", "Read only these lines, counted from 1",
            [&](const std::string& text) { return ParseLines(text, table); })
      ->group(group);
}

void AddRawFlags(CLI::App& command, Arguments& a) {
  auto* raw = AddChoice(command, "--raw", "IN has only little-endian elements, of this type",
                        RawType::All(), [&](RawType type) { a.raw = type; })
                  ->group(kFiles);
  auto* shape =
      AddShape(command, "--shape", "Of a raw file, in C order; one length may be -1", a.shape, -1)
          ->needs(raw)
          ->group(kFiles);
  AddInteger(command, "--channels", "Of raw sound, interleaved [1]", 1,
             [&](int channels) { a.channels = channels; })
      ->needs(raw)
      ->needs("--rate")
      ->excludes(shape)
      ->group(kFiles);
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

}  // namespace

void AddFileFlags(CLI::App& command, Arguments& a) {
  command
      .add_option("IN", a.inputs,
                  ".npy, a table, sound or an image; - for standard input; or @HANDLE")
      ->required()
      ->type_name("")
      ->expected(1)
      ->allow_extra_args(false);
  command
      .add_option("-o,--output", a.output,
                  "Its extension sets the format; @ stores it [text on standard output]")
      ->type_name("FILE")
      ->group(kFiles);
  command
      .add_option("--column", a.column,
                  "Read one column, channel or array, by name or number from 1")
      ->type_name("NAME")
      ->group(kFiles);
  AddInteger(command, "--page", "Read one page of a TIFF, from 1", 1, [&](int page) {
    a.read.page = page;
  })->group(kFiles);
  AddChoice(command, "--dtype", "Convert the input to this type first", ChoicesOf<Dtype>(),
            [&](Dtype dtype) { a.dtype = dtype; })
      ->group(kFiles);
  command
      .add_flag("--normalize", a.normalize, "Scale sound to its peak, or stretch an image's range")
      ->group(kFiles);
  AddInteger(command, "--rate", "Take IN as sound, with this many samples a second", 1,
             [&](int rate) { a.rate = rate; })
      ->group(kFiles);
  AddRawFlags(command, a);
  AddSize(command, "--max-unpacked", "The most that a compressed file may unpack to [8GiB]",
          a.read.max_bytes)
      ->group(kFiles);
  AddTableFlags(command, a.read.table);
}

void AddBatchFlags(CLI::App& command, Arguments& a) {
  command.get_option("IN")->expected(1, CLI::detail::expected_max_vector_size)->allow_extra_args();
  auto* folder =
      command.add_option("--output-dir", a.output_dir, "Do each of many inputs, into this folder")
          ->type_name("FOLDER")
          ->excludes("--output")
          ->group(kFiles);
  std::vector<std::pair<std::string, std::string>> formats;
  for (const std::string& name : OutputExtensions()) formats.emplace_back(name, name);
  AddChoice(command, "--format", "Of the files there [each input's own]", formats,
            [&](const std::string& name) { a.format = name; })
      ->needs(folder)
      ->group(kFiles);
}

void AddDaemonFlags(CLI::App& command, Arguments& a) {
  const std::string group = "Daemon";
  AddParsed(command, "--server", "ADDR", "HOST:PORT or unix:PATH; several, with commas, take turns",
            [&](const std::string& text) {
              a.server = text;
              return text.find_first_not_of(", \t") == std::string::npos
                         ? InvalidArgument("the address is empty")
                         : absl::OkStatus();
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
  for (const auto each :
       {Transport::kAuto, Transport::kLocal, Transport::kExchange, Transport::kUnary,
        Transport::kStream, Transport::kParallel, Transport::kShared, Transport::kFlow}) {
    transports.emplace_back(NameOf(each), each);
  }
  AddChoice(command, "--transport", "How the data travels", transports, [&](Transport transport) {
    a.call.transport = transport;
  })->group(group);
  AddTime(command, "--retry-for", "How long to try again while no daemon is available [10s]",
          a.retry_for, /*may_be_zero=*/true)
      ->group(group);
  AddInteger(command, "--device", "The daemon's device to use [the least loaded]", 0,
             [&](int device) { a.call.device = device; })
      ->group(group);
}

void AddExpiry(CLI::App& command, Arguments& a) {
  AddTime(command, "--expiry", "Delete what is stored after this long unused [the daemon's limit]",
          a.call.expiry)
      ->group("Daemon");
}

void AddDryRun(CLI::App& command, Arguments& a) {
  command
      .add_flag("--dry-run", a.dry_run,
                "Print each step's type, shape and algorithm, and the memory needed; run nothing")
      ->group("Daemon");
}

void AddComputeFlags(CLI::App& command, Arguments& a) {
  AddFileFlags(command, a);
  AddBatchFlags(command, a);
  AddCallFlags(command, a);
  AddExpiry(command, a);
  AddDryRun(command, a);
  AddInteger(command, "--block", "Frames at a time, from raw to raw [4096 from a pipe]", 1,
             [&](int frames) { a.block = frames; })
      ->needs("--raw")
      ->group(kFiles);
  command.add_flag("--timing", a.timing, "Draw where the time went, on standard error")
      ->group("Daemon");
  command.add_option("--trace", a.trace, "Write the device's timeline, for ui.perfetto.dev")
      ->type_name("FILE")
      ->excludes("--dry-run")
      ->group("Daemon");
}

}  // namespace gpulane::cli
