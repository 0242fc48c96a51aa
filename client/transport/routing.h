// Chooses the transport, and falls back on another where that turns out unavailable.
#pragma once

#include "absl/functional/function_ref.h"
#include "base/byte_size.h"
#include "client/transport/array_transfer.h"
#include "client/transport/transports.h"

namespace gpulane::client {

// Up to one chunk, a stream has nothing to overlap.
inline constexpr int64_t kMaxUnaryBytes = kMiB;
// Past this, several ranges at once repay their further calls.
inline constexpr int64_t kMaxStreamBytes = 16 * kMiB;

// Whether a call that is past one of the daemon's limits is tried again as a flow. The bytes are
// those of its inputs that are neither stored nor in a region.
bool MayFallBackToFlow(const CallOptions& options, int64_t unshared_bytes);

absl::StatusOr<Reply> Route(const Attempt& attempt);

// As Client's Put() and Get(), on one daemon.
absl::StatusOr<v1::StoredArray> PutArray(Daemon& daemon, const Array& array, CallOptions options,
                                         absl::Time deadline);
absl::StatusOr<Array> GetArray(Daemon& daemon, const std::string& handle, CallOptions options,
                               absl::Time deadline);

}  // namespace gpulane::client
