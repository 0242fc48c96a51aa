// Right answers for `gpulane bench`, worked out here and not by the daemon.
#pragma once

#include <optional>

#include "client/client.h"

namespace gpulane::cli {

// Random elements: floats from -1 to 1, and integers over their whole range.
void FillRandomly(const client::Array& array);

// Checks `result` if `request` is one plain step on float32: a copy, an increment, a sort, a sum, a
// running sum or a convolution. Gives nothing for any other request.
std::optional<absl::Status> CheckByDefinition(const client::Request& request,
                                              const client::Array& result);

}  // namespace gpulane::cli
