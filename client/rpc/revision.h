// Which revision of the contract a call needs. A daemon of revision 1 ignores fields that it does
// not know, so nothing newer may reach one.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "google/protobuf/message.h"

namespace gpulane::client {

struct Requirement {
  // The latest that the contract's options give any field or enum value in `message`.
  static Requirement Of(const google::protobuf::Message& message);

  bool IsMetBy(int daemon_revision) const { return revision == 1 || daemon_revision >= revision; }

  // FailedPrecondition. `version` is the daemon's, if that is known.
  absl::Status Refusal(std::string_view address, std::string_view version = "") const;

  int revision = 1;
  // What needs it, such as "FUNCTION_SIN" or "Sort.top".
  std::string feature;
};

}  // namespace gpulane::client
