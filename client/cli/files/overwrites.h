// Keeps a command from writing over the files that it reads, or two things to one file.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/args/arguments.h"

namespace gpulane::cli {

struct Destination {
  // Such as "the result of a.txt".
  std::string content;
  std::string path;
  // Whether it may replace IN, as a result may if -o spells that file out.
  bool in_place = false;
};

// Checks the `results`, the trace and the JSON report against each other and against every file
// that the arguments name for reading. Files are compared, however they are spelt or linked to.
// Devices and pipes hold nothing that could be lost, and always pass.
absl::Status CheckOverwrites(const Arguments& arguments, std::vector<Destination> results);

}  // namespace gpulane::cli
