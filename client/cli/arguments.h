#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "client/client.h"
#include "client/formats/table.h"

namespace gpulane::cli {

using namespace client;  // NOLINT(google-build-using-namespace): this is that library's front end

// The command line, parsed. docs/command-line.md explains each flag.
struct Arguments {
  std::string command;

  std::string input;
  std::string output = "-";
  std::optional<std::string> column;
  std::optional<Dtype> dtype;
  TableOptions table;
  std::optional<int> rate;
  bool normalize = false;

  std::vector<std::string> servers;
  bool no_spawn = false;
  CallOptions call;
  bool timing = false;
  bool json = false;

  // What the flags say of each operation. The input's kind fills in the rest.
  v1::Increment increment;
  v1::Convolve convolve;
  std::string mask;
  v1::Sort sort;
  std::optional<std::string> sort_keys;
  std::optional<std::string> sort_column;
  v1::Reduce reduce;
  std::optional<std::string> dot_with;
};

// The arguments, or the status to exit with after having printed help or an error.
std::variant<Arguments, int> ParseArguments(int argc, char** argv);

}  // namespace gpulane::cli
