#include "client/cli/files/files.h"

#include <map>

#include "absl/base/no_destructor.h"
#include "absl/strings/match.h"
#include "base/mutex.h"
#include "base/status_macros.h"
#include "client/cli/files/every_input.h"
#include "client/cli/files/normalize.h"
#include "client/cli/files/stored.h"
#include "client/cli/output/messages.h"
#include "client/formats/array/raw.h"
#include "client/formats/elements.h"
#include "client/formats/image/pixels.h"
#include "client/formats/sound/audio.h"

namespace gpulane::cli {
namespace {

absl::StatusOr<Dataset> AtRate(const Dataset& dataset, int rate, const Warn& warn) {
  if (!dataset.audio) {
    // A pipe has no frames yet.
    if (const Shape& shape = dataset.array.shape();
        shape.size() == 2 && shape[0] > 0 && shape[1] > shape[0]) {
      warn(absl::StrCat("--rate takes it as ", shape[0], " frames of ", shape[1],
                        " channels; transpose it if time runs along its rows"));
    }
    ASSIGN_OR_RETURN(Dataset sound, AsSound(dataset.array, rate));
    sound.table = dataset.table;
    return sound;
  }
  if (dataset.audio->sample_rate == rate) return dataset;
  return InvalidArgument("--rate is ", rate, " but the input has ", dataset.audio->sample_rate,
                         " samples a second; gpulane resample --to changes that");
}

absl::StatusOr<Dataset> LoadWithSharedFlags(const ReadOptions& read, const std::string& path) {
  absl::StatusOr<Dataset> dataset = LoadInput({.input = path,
                                               .read = {.table = {.delimiter = read.table.delimiter,
                                                                  .decimal = read.table.decimal,
                                                                  .encoding = read.table.encoding},
                                                        .max_bytes = read.max_bytes}});
  // The readers advise flags as if every file were the input.
  const std::string_view message = dataset.status().message();
  for (const char* flag : {"--column", "--header", "--units", "--lines", "--page"}) {
    if (absl::StrContains(message, flag)) {
      return InvalidArgument(message, ". But ", flag, " applies only to the input, so first make ",
                             "a .npy of this file with gpulane convert");
    }
  }
  return dataset;
}

}  // namespace

std::string InputName(const std::string& path) { return path == "-" ? "standard input" : path; }

std::string OutputName(const std::string& path) { return path == "-" ? "standard output" : path; }

absl::StatusOr<Content> ReadInput(const Arguments& arguments) {
  if (const auto handle = HandleIn(arguments.input)) {
    ASSIGN_OR_RETURN(Dataset stored, Within(arguments.input, FetchStored(arguments, *handle)));
    return stored;
  }
  const std::string name = InputName(arguments.input);
  if (arguments.raw && !arguments.shape.empty())
    return Within(name, ReadRaw(arguments.input, *arguments.raw, arguments.shape));
  if (arguments.raw)
    return Within(name, ReadRaw(arguments.input, {*arguments.raw, arguments.channels}));
  ReadOptions options = arguments.read;
  options.table.column = arguments.key_column ? arguments.key_column : arguments.column;
  return Within(name, ReadContent(arguments.input, options, WarnAbout(name)));
}

absl::StatusOr<Dataset> SelectInput(const Arguments& arguments, const Content& content,
                                    const std::optional<std::string>& column) {
  const std::string name = InputName(arguments.input);
  const Warn warn = WarnAbout(name);
  ASSIGN_OR_RETURN(Dataset dataset, Within(name, ToDataset(content, column, warn)));
  if (arguments.rate) {
    ASSIGN_OR_RETURN(dataset, AtRate(dataset, *arguments.rate, warn));
  }
  if (!arguments.dtype) return dataset;
  const Dtype dtype = *arguments.dtype;
  if (dataset.audio && dtype != v1::DTYPE_FLOAT32 && dtype != v1::DTYPE_FLOAT64) {
    return InvalidArgument("--dtype is ", NameOf(dtype),
                           ", but sound is read as floats from -1 to 1");
  }
  RETURN_IF_ERROR(AskForType(dataset, dtype));
  int64_t clipped = 0;
  ASSIGN_OR_RETURN(dataset.array, ConvertTo(dataset.array, dtype, &clipped));
  if (clipped > 0)
    warn(absl::StrCat(clipped, " values that ", NameOf(dtype), " cannot hold were clipped"));
  return dataset;
}

absl::StatusOr<Dataset> LoadInput(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Content content, ReadInput(arguments));
  return SelectInput(arguments, content, arguments.column);
}

absl::StatusOr<Dataset> LoadOrRefer(const Arguments& arguments) {
  const auto handle = HandleIn(arguments.input);
  if (!handle || arguments.column || arguments.dtype || arguments.rate) return LoadInput(arguments);
  return Within(arguments.input, DescribeStored(arguments, *handle));
}

absl::StatusOr<Dataset> LoadOther(const Arguments& arguments, const std::string& path) {
  // Each of many inputs asks again, and a pipe can be read only once.
  static Mutex mutex;
  static absl::NoDestructor<std::map<std::string, absl::StatusOr<Dataset>>> loaded;
  const MutexLock lock(mutex);
  const auto [entry, fresh] = loaded->try_emplace(path);
  if (!fresh) return entry->second;
  if (const auto handle = HandleIn(path))
    return entry->second = ForEveryInput(Within(path, DescribeStored(arguments, *handle)));
  return entry->second = ForEveryInput(LoadWithSharedFlags(arguments.read, path));
}

absl::StatusOr<Writer> OpenOutput(const Arguments& arguments) {
  return Within(arguments.output, Writer::Open(arguments.call.store ? "-" : arguments.output));
}

absl::StatusOr<Format> OutputFormat(const Arguments& arguments) {
  return Within(arguments.output, OutputFormatOf(arguments.call.store ? "-" : arguments.output));
}

absl::StatusOr<Dataset> PrepareOutput(const Arguments& arguments, Dataset dataset, Format format) {
  // It has been through no step.
  if (dataset.array.widens()) {
    ASSIGN_OR_RETURN(dataset.array, dataset.array.Widened());
  }
  return arguments.normalize ? Normalize(std::move(dataset), format) : dataset;
}

absl::Status WriteOutput(const Arguments& arguments, const Dataset& dataset, Writer& writer) {
  const std::string name = OutputName(arguments.output);
  return Within(name, writer.Write(dataset, WarnAbout(name)));
}

}  // namespace gpulane::cli
