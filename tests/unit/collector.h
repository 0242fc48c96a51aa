#pragma once

#include <limits>
#include <optional>
#include <string>

#include "gpu/exec/transport.h"

namespace gpulane {

// For a job whose inputs are all constants. It keeps the bytes of the outputs.
struct Collector : Source, Sink {
  std::optional<Piece> Take(int64_t) override { return std::nullopt; }
  int64_t Room() override { return std::numeric_limits<int64_t>::max(); }
  void Put(Piece piece) override { bytes += std::string(piece.bytes); }

  std::string bytes;
};

}  // namespace gpulane
