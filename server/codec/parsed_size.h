#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "base/byte_size.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/io/zero_copy_stream.h"

namespace gpulane::server {

// How much more a message may take when parsed, and a size at which none can come near that.
inline constexpr int64_t kParsingAllowance = 128 * kMiB;
inline constexpr int64_t kHarmlessBytes = 64 * kKiB;

// Two bytes on the wire can parse into hundreds. This walks a message without parsing it, and
// refuses one that is malformed or whose fields would take over `allowance` bytes more than they do
// there.
absl::Status CheckParsedSize(google::protobuf::io::ZeroCopyInputStream& wire,
                             const google::protobuf::Descriptor& type, int64_t allowance);

}  // namespace gpulane::server
