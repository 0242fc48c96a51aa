// What `gpulane bench` prints.
#pragma once

#include <span>
#include <string>

#include "client/cli/bench/load.h"

namespace gpulane::cli {

struct Measurement {
  LoadResult load;
  // The first answer, without its outputs.
  client::Reply first;
  int64_t bytes;
  bool by_definition;
};

// Those that its steps report.
std::string AlgorithmsOf(const Measurement& m);

std::string AsJson(const Measurement& m);

// Of at least one row.
std::string AsTable(std::span<const Measurement> rows);

}  // namespace gpulane::cli
