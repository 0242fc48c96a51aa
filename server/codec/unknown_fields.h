#pragma once

#include "absl/status/status.h"
#include "google/protobuf/message.h"

namespace gpulane::server {

// Refuses a message that holds, at any depth, a field of a later revision of the contract. To
// ignore one would be to compute something else than was asked for.
absl::Status CheckFieldsKnown(const google::protobuf::Message& message);

}  // namespace gpulane::server
