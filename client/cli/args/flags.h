// Declaring flags, on CLI11, whose values are checked by our own code.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "base/byte_size.h"
#include "base/flag_parsing.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "base/suggestion.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/generated_enum_reflection.h"

namespace gpulane::cli {

inline CLI::App& AddCommand(CLI::App& parent, const std::string& name, const std::string& help,
                            const std::string& example) {
  CLI::App& command = *parent.add_subcommand(name, help)->footer("Example: " + example);
  command.get_formatter()->enable_footer_formatting(false);
  return command;
}

// The refusal lists every choice, so this guesses only at a single slip. A word that is further
// off, as "median" is from "mean", may well mean something else.
inline std::string DidYouMeanChoice(const std::string& typed, std::vector<std::string> names) {
  std::erase_if(names, [&](const std::string& name) {
    return TyposBetween(typed, name) > 1 && !absl::StartsWithIgnoreCase(name, typed);
  });
  return DidYouMean(typed, names);
}

template <typename Value>
CLI::Option* AddChoice(CLI::App& command, const std::string& flag, const std::string& help,
                       const std::vector<std::pair<std::string, Value>>& choices,
                       const std::function<void(std::type_identity_t<Value>)>& store) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& [name, value] : choices) names.push_back(name);
  const std::string list = absl::StrJoin(names, ", ");
  const auto parse = [=](const std::string& text) {
    const auto found = std::ranges::find(names, text);
    if (found == names.end())
      return InvalidArgument(Quote(text), " is none of ", list, DidYouMeanChoice(text, names));
    store(choices[found - names.begin()].second);
    return absl::OkStatus();
  };
  // A validator that passes everything carries the names to ChoicesOf().
  return AddParsed(command, flag, "NAME", absl::StrCat(help, ": ", list), parse)
      ->check(CLI::Validator().name(absl::StrJoin(names, " ")));
}

// The values of a flag from AddChoice(), and none for any other.
inline std::vector<std::string> ChoicesOf(CLI::Option& flag) {
  try {
    return absl::StrSplit(flag.get_validator(0)->get_name(), ' ', absl::SkipEmpty());
  } catch (const CLI::OptionNotFound&) {
    return {};
  }
}

// With their dashes.
inline std::vector<std::string> FlagsOf(const CLI::App& command) {
  std::vector<std::string> flags;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  return flags;
}

// A protobuf enum's values, as in MODE_SAME for "same".
template <typename Enum>
std::vector<std::pair<std::string, Enum>> ChoicesOf() {
  const google::protobuf::EnumDescriptor& values = *google::protobuf::GetEnumDescriptor<Enum>();
  std::vector<std::pair<std::string, Enum>> choices;
  for (int i = 0; i < values.value_count(); ++i) {
    if (values.value(i)->number() == 0) continue;
    const std::string name =
        absl::AsciiStrToLower(values.value(i)->name().substr(values.name().size() + 1));
    choices.emplace_back(name, static_cast<Enum>(values.value(i)->number()));
  }
  return choices;
}

// In decimal only: CLI11 would read 010 as 8.
inline CLI::Option* AddInteger(CLI::App& command, const std::string& flag, const std::string& help,
                               int least, const std::function<void(int)>& store) {
  return AddParsed(command, flag, "N", help, [=](const std::string& text) {
    int value = 0;
    if (!absl::SimpleAtoi(text, &value)) return InvalidArgument(Quote(text), " is not an integer");
    if (value < least) return InvalidArgument(value, " is less than ", least);
    store(value);
    return absl::OkStatus();
  });
}

inline CLI::Option* AddTime(CLI::App& command, const std::string& flag, const std::string& help,
                            absl::Duration& time, bool may_be_zero = false) {
  return AddParsed(command, flag, "TIME", help, [&time, may_be_zero](const std::string& text) {
    time = ParseTime(text).value_or(-absl::InfiniteDuration());
    return (may_be_zero ? time >= absl::ZeroDuration() : time > absl::ZeroDuration())
               ? absl::OkStatus()
               : InvalidArgument(Quote(text), " is not a time, such as 30 or 500ms");
  });
}

inline CLI::Option* AddSize(CLI::App& command, const std::string& flag, const std::string& help,
                            int64_t& bytes) {
  return AddParsed(command, flag, "SIZE", help, [&bytes](const std::string& text) {
    const absl::StatusOr<int64_t> parsed = ParseBytes(text);
    if (parsed.ok()) bytes = *parsed;
    return parsed.status();
  });
}

inline CLI::Option* AddShape(CLI::App& command, const std::string& flag, const std::string& help,
                             std::vector<int64_t>& shape, int64_t least = 1) {
  return AddParsed(command, flag, "N[,N]", help, [&shape, least](const std::string& text) {
    shape.clear();
    for (const std::string_view each : absl::StrSplit(text, absl::ByAnyChar(",x"))) {
      if (!absl::SimpleAtoi(each, &shape.emplace_back()) || shape.back() < least)
        return InvalidArgument(Quote(each), " is not a length");
    }
    return absl::OkStatus();
  });
}

}  // namespace gpulane::cli
