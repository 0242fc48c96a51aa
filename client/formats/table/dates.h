// Dates and times as people and spreadsheets write them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"

namespace gpulane::client {

// Reads the dates of one form, such as DD/MM/YYYY, each with or without a time of day.
class DateReader {
 public:
  static std::vector<DateReader> AllThatRead(std::string_view cell);

  // A time with no zone is taken as UTC.
  std::optional<absl::Time> Parse(std::string_view cell);

  // For messages.
  std::string name() const;
  // Whether it begins with a year of four digits, or is only a time.
  bool unmistakable() const;

 private:
  explicit DateReader(std::string format) : format_(std::move(format)) {}

  // As absl::ParseTime takes it.
  std::string format_;
  // The form of the last cell's time of day, which the next is likely to have too.
  size_t time_ = 0;
};

}  // namespace gpulane::client
