#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "client/formats/dataset.h"

namespace gpulane::client {

// The one warning that names what an output lacks of what its input said of itself.
inline void WarnOfLoss(const std::vector<std::string>& lost, const Warn& warn) {
  const std::set<std::string> names(lost.begin(), lost.end());
  if (!names.empty()) warn("this is not kept from the input: " + absl::StrJoin(names, "; "));
}

}  // namespace gpulane::client
