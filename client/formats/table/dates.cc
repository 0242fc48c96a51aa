#include "client/formats/table/dates.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace gpulane::client {
namespace {

// "_" stands for a separator, and "Y" for a year of four digits or two.
constexpr std::array kOrders = {"Y_%m_%d", "%d_%m_Y", "%m_%d_Y", "%d_%b_Y",
                                "%b_%d_Y", "%b_Y",    "%b_%d",   "%d_%b"};
constexpr std::array kOtherDates = {
    "%b %d, %E4Y", "%a, %d %b %E4Y", "%a %b %d %H:%M:%S %E4Y", "%E4Y-%m", "%E4Y/%m", "%m/%E4Y", ""};
constexpr std::array kTimes = {"",           " %H:%M:%E*S",     " %H:%M",        " %H:%M:%E*S %Ez",
                               " %H:%M %Ez", " %H:%M:%E*S UTC", " %H:%M:%S GMT", " %I:%M:%S %p",
                               " %I:%M %p",  "%ET%H:%M:%E*S",   "%ET%H:%M",      "%ET%H:%M:%E*S%Ez",
                               "%ET%H:%M%Ez"};

}  // namespace

std::vector<DateReader> DateReader::AllThatRead(std::string_view cell) {
  std::vector<DateReader> readers;
  const auto offer = [&](std::string format) {
    DateReader reader(std::move(format));
    if (reader.Parse(cell)) readers.push_back(std::move(reader));
  };
  for (const std::string_view order : kOrders) {
    for (const std::string_view separator : {"-", "/", ".", " "}) {
      // Nobody puts the month first between points, or only spaces between a date's numbers.
      if (separator == "." && order.starts_with("%m")) continue;
      if (separator == " " && order.find("%b") == std::string_view::npos) continue;
      for (const char* year : {"%E4Y", "%y"})
        offer(absl::StrReplaceAll(order, {{"_", separator}, {"Y", year}}));
    }
  }
  for (const char* format : kOtherDates) offer(format);
  return readers;
}

std::optional<absl::Time> DateReader::Parse(std::string_view cell) {
  for (size_t tried = 0; tried < kTimes.size(); ++tried, time_ = (time_ + 1) % kTimes.size()) {
    absl::Time time;
    if (absl::ParseTime(absl::StrCat(format_, kTimes[time_]), cell, &time, nullptr)) return time;
  }
  return std::nullopt;
}

std::string DateReader::name() const {
  return absl::StrReplaceAll(format_, {{"%E4Y", "YYYY"},
                                       {"%y", "YY"},
                                       {"%m", "MM"},
                                       {"%b", "Mon"},
                                       {"%d", "DD"},
                                       {"%a", "Day"},
                                       {"%H:%M:%S", "hh:mm:ss"}});
}

bool DateReader::unmistakable() const { return format_.empty() || format_.starts_with("%E4Y"); }

}  // namespace gpulane::client
