#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/io/zero_copy_stream.h"

namespace gpulane::server {

// Two bytes on the wire can parse into hundreds. This walks a message without parsing it, and
// refuses one that is malformed or whose fields would take over `allowance` bytes more than they do
// there.
absl::Status CheckParsedSize(google::protobuf::io::ZeroCopyInputStream& wire,
                             const google::protobuf::Descriptor& type, int64_t allowance);

}  // namespace gpulane::server
