// What the flags of the daemon and of the command line share.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "CLI/CLI.hpp"
#include "absl/status/status.h"
#include "absl/time/time.h"

namespace gpulane {

using Parser = std::function<absl::Status(const std::string&)>;

// A flag whose value `parse` checks and stores.
inline CLI::Option* AddParsed(CLI::App& command, const std::string& flag, const std::string& type,
                              const std::string& help, const Parser& parse) {
  const auto store = [=](const std::string& text) {
    // CLI11 reports errors only by exception.
    if (const absl::Status status = parse(text); !status.ok()) {
      throw CLI::ValidationError(flag, std::string(status.message()));
    }
  };
  return command.add_option_function<std::string>(flag, store, help)->type_name(type);
}

// Seconds, or such as 500ms or 2h.
inline std::optional<absl::Duration> ParseTime(const std::string& text) {
  absl::Duration time;
  if (absl::ParseDuration(text, &time) || absl::ParseDuration(text + "s", &time)) return time;
  return std::nullopt;
}

}  // namespace gpulane
