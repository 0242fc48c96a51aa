// The flags about axes that steps share: --axis, which takes numbers or the names of an image's
// axes, and those that tell what lies past their ends.
#pragma once

#include <string>

#include "CLI/CLI.hpp"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/quote.h"
#include "client/cli/args/arguments.h"
#include "client/cli/args/flags.h"

namespace gpulane::cli {

template <typename Integer>
absl::Status ParseIntegers(std::string_view text, google::protobuf::RepeatedField<Integer>& list) {
  for (const std::string_view each : absl::StrSplit(text, ',')) {
    if (!absl::SimpleAtoi(each, list.Add()))
      return InvalidArgument(Quote(each), " is not an integer");
  }
  return absl::OkStatus();
}

inline absl::Status ParseLengths(std::string_view text,
                                 google::protobuf::RepeatedField<int64_t>& lengths) {
  RETURN_IF_ERROR(ParseIntegers(text, lengths));
  const int64_t least = *std::ranges::min_element(lengths);
  return least > 0 ? absl::OkStatus() : InvalidArgument(least, " is not a length of 1 or more");
}

// Takes `text` as names of axes, if it is letters with commas between them.
inline bool ParseAxisNames(const std::string& text, StepArguments& step) {
  std::string names;
  for (const std::string_view each : absl::StrSplit(text, ',')) {
    if (each.size() != 1 || !absl::ascii_isalpha(each[0])) return false;
    names += absl::ascii_tolower(each[0]);
  }
  step.axis_names = names;
  return true;
}

inline std::string AxisHelp(const std::string& otherwise) {
  return "From 0, or an image's x, y, z, c or t [" + otherwise + "]";
}

inline absl::Status NoAxis(std::string_view text) {
  return InvalidArgument(Quote(text), " is not an integer, or one letter such as z");
}

template <typename Message>
void AddAxis(CLI::App& command, const std::string& otherwise, StepArguments& step, Message& how) {
  AddParsed(command, "--axis", "N", AxisHelp(otherwise), [&](const std::string& text) {
    if (text.size() == 1 && ParseAxisNames(text, step)) return absl::OkStatus();
    int axis = 0;
    if (!absl::SimpleAtoi(text, &axis)) return NoAxis(text);
    how.set_axis(axis);
    return absl::OkStatus();
  });
}

// For a message that has `axes`.
template <typename Message>
void AddAxes(CLI::App& command, const std::string& help, StepArguments& step, Message& how) {
  AddParsed(command, "--axis", "N[,N]", help, [&](const std::string& text) {
    if (ParseAxisNames(text, step)) return absl::OkStatus();
    const absl::Status parsed = ParseIntegers(text, *how.mutable_axes());
    return parsed.ok() || absl::StrContains(text, ',') ? parsed : NoAxis(text);
  });
}

// --boundary and --constant. A constant takes the place of zeros, and so implies that boundary.
template <typename Message>
void AddBoundary(CLI::App& command, const std::string& otherwise, Message& how) {
  AddChoice(command, "--boundary", "What lies past the ends [" + otherwise + "]",
            ChoicesOf<v1::Boundary>(), [&](v1::Boundary boundary) { how.set_boundary(boundary); });
  AddParsed(command, "--constant", "X", "What lies there in place of zeros",
            [&](const std::string& text) {
              double constant = 0;
              if (!absl::SimpleAtod(text, &constant))
                return InvalidArgument(Quote(text), " is not a number");
              how.set_constant(constant);
              if (how.boundary() == v1::BOUNDARY_UNSPECIFIED) how.set_boundary(v1::BOUNDARY_ZERO);
              return absl::OkStatus();
            });
}

}  // namespace gpulane::cli
