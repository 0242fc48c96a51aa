#include "client/cli/files/overwrites.h"

#include <sys/stat.h>

#include <filesystem>
#include <map>
#include <optional>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "client/cli/files/files.h"
#include "client/formats/output_file.h"

namespace gpulane::cli {
namespace {

namespace fs = std::filesystem;

// Equal for two paths if writing to one replaces the other. None for a device or a pipe. `dash` is
// what "-" stands for.
std::optional<std::string> IdentityOf(const std::string& given, const char* dash) {
  const fs::path path = given == "-" ? dash : given;
  if (struct stat facts = {}; stat(path.c_str(), &facts) == 0) {
    if (!S_ISREG(facts.st_mode)) return std::nullopt;
    // A file is replaced by renaming, which leaves its other hard links as they were.
    if (facts.st_nlink <= 1) return absl::StrCat(facts.st_dev, ":", facts.st_ino);
  }
  return TargetOf(path).value_or(path);
}

struct Source {
  std::string description;
  bool is_input = false;
};

// By identity. Words that name no file, such as numbers and presets, are left out.
std::map<std::string, Source> SourcesOf(const Arguments& arguments) {
  std::map<std::string, Source> sources;
  const auto add = [&](std::string_view role, const std::string& path, bool is_input = false) {
    std::error_code ignored;
    if (path != "-" && !fs::exists(path, ignored)) return;
    if (const auto identity = IdentityOf(path, "/dev/stdin"))
      sources.emplace(*identity, Source{absl::StrCat(role, " ", InputName(path)), is_input});
  };
  for (const std::string& input : arguments.inputs) add("the input", input, /*is_input=*/true);
  for (const StepArguments& step : arguments.steps) {
    add("the mask", step.mask);
    add("the keys", step.keys.value_or(""));
    add("the operand", step.other.value_or(""));
    for (const std::string& operand : step.operands) add("the operand", operand);
  }
  add("the plan", arguments.plan);
  for (const std::string& each : arguments.plan_inputs)
    add("the plan's input", each.substr(each.find('=') + 1));
  add("the token file", arguments.token_file);
  add("the certificate", arguments.credentials.ca_file);
  add("the certificate", arguments.credentials.certificate_file);
  add("the key", arguments.credentials.key_file);
  return sources;
}

}  // namespace

absl::Status CheckOverwrites(const Arguments& arguments, std::vector<Destination> results) {
  if (!arguments.trace.empty()) results.push_back({"the trace", arguments.trace});
  if (arguments.json) results.push_back({"the JSON report", "-"});
  const std::map<std::string, Source> sources = SourcesOf(arguments);
  std::map<std::string, std::string> taken;
  for (const auto& [content, path, in_place] : results) {
    const std::optional<std::string> identity = IdentityOf(path, "/dev/stdout");
    if (!identity) continue;
    const auto source = sources.find(*identity);
    if (source != sources.end() && !(in_place && source->second.is_input)) {
      return InvalidArgument(content, " would replace ", source->second.description,
                             "; write it elsewhere");
    }
    if (const auto [other, fresh] = taken.emplace(*identity, content); !fresh) {
      return InvalidArgument(other->second, " and ", content, " would both be written to ",
                             OutputName(path));
    }
  }
  return absl::OkStatus();
}

}  // namespace gpulane::cli
