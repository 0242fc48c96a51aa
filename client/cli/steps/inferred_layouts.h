#pragma once

#include "client/cli/steps/layout.h"

namespace gpulane::cli {

// For a daemon of 0.1, which cannot describe a request. It knows the operations of that release,
// and needs no others, because such a daemon runs no others.
Layouts InferLayouts(const Dataset& input, const Request& request);

}  // namespace gpulane::cli
