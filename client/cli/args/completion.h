// Shell completion. Each shell's script asks the program itself, so that it never goes stale.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "CLI/CLI.hpp"

namespace gpulane::cli {

// What the scripts call.
inline constexpr std::string_view kCompleteCommand = "__complete";

// By the shell's name.
std::vector<std::pair<std::string, std::string_view>> CompletionScripts();

// What the last of `words` could become, a line each, with a tab before any help. If there is
// nothing, the shell offers files.
std::string Complete(CLI::App& app, std::vector<std::string> words);

}  // namespace gpulane::cli
