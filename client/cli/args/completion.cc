#include "client/cli/args/completion.h"

#include "client/cli/args/flags.h"

namespace gpulane::cli {
namespace {

constexpr std::string_view kBash = R"sh(_gpulane() {
  mapfile -t COMPREPLY < <(gpulane __complete "${COMP_WORDS[@]:1:COMP_CWORD}" | cut -f1)
}
complete -o default -o bashdefault -F _gpulane gpulane
)sh";

constexpr std::string_view kZsh = R"sh(#compdef gpulane
_gpulane() {
  local -a found=(${(f)"$(gpulane __complete "${(@)words[2,CURRENT]}")"})
  found=(${found/$'\t'/:})
  _describe gpulane found || _files
}
if [[ $funcstack[1] == _gpulane ]]; then _gpulane; else compdef _gpulane gpulane; fi
)sh";

constexpr std::string_view kFish = R"sh(function __gpulane_complete
    set -l current (commandline --cut-at-cursor --current-token)
    gpulane __complete (commandline -opc)[2..] "$current"
end
complete -c gpulane -n '__gpulane_complete | string length -q' -f -a '(__gpulane_complete)'
)sh";

}  // namespace

std::vector<std::pair<std::string, std::string_view>> CompletionScripts() {
  return {{"bash", kBash}, {"zsh", kZsh}, {"fish", kFish}};
}

std::string Complete(CLI::App& app, std::vector<std::string> words) {
  if (words.empty()) return "";
  const std::string begun = words.back();
  words.pop_back();
  CLI::App* command = &app;
  for (const std::string& word : words) {
    if (CLI::App* inner = command->get_subcommand_no_throw(word)) command = inner;
  }
  std::string lines;
  const auto offer = [&](const std::string& name, const std::string& help = "") {
    if (name.starts_with(begun))
      absl::StrAppend(&lines, name, help.empty() ? "" : "\t", help, "\n");
  };

  const bool after_flag = !words.empty() && words.back().starts_with('-');
  CLI::Option* flag = after_flag ? command->get_option_no_throw(words.back()) : nullptr;
  if (flag != nullptr && flag->get_items_expected_max() > 0) {
    for (const std::string& choice : ChoicesOf(*flag)) offer(choice);
  } else if (begun.starts_with('-')) {
    for (const std::string& name : FlagsOf(*command))
      offer(name, command->get_option(name)->get_description());
  } else {
    for (const CLI::App* inner : command->get_subcommands({}))
      offer(inner->get_name(), inner->get_description());
    for (CLI::Option* option : command->get_options()) {
      if (!option->get_positional()) continue;
      for (const std::string& choice : ChoicesOf(*option)) offer(choice);
    }
  }
  return lines;
}

}  // namespace gpulane::cli
