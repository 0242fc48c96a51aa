#pragma once

#include <cstdint>
#include <optional>

#include "base/byte_size.h"
#include "base/status_macros.h"
#include "client/formats/table/table.h"

namespace gpulane::client {

// What the user says of a file. The rest is worked out from the file.
struct ReadOptions {
  TableOptions table;
  // One page of a TIFF, from 1.
  std::optional<int> page;
  // The most that compressed pixels or sound may unpack to.
  int64_t max_bytes = 8 * kGiB;

  absl::Status CheckSize(int64_t bytes) const {
    if (bytes <= max_bytes) return absl::OkStatus();
    return InvalidArgument("it would unpack to ", FormatBytes(bytes), ", past the limit of ",
                           FormatBytes(max_bytes), "; --max-unpacked raises that");
  }
};

}  // namespace gpulane::client
