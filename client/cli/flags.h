// Declaring flags, on CLI11, whose values are checked by our own code.
#pragma once

#include <functional>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/time/time.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/generated_enum_reflection.h"

namespace gpulane::cli {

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
                            absl::Duration& time) {
  return AddParsed(command, flag, "TIME", help, [&time](const std::string& text) {
    const bool read = absl::ParseDuration(text, &time) || absl::ParseDuration(text + "s", &time);
    return read && time > absl::ZeroDuration()
               ? absl::OkStatus()
               : InvalidArgument(Quote(text), " is not a time, such as 30 or 500ms");
  });
}

inline constexpr int kAnyAxis = std::numeric_limits<int>::min();

}  // namespace gpulane::cli
