#pragma once

#include "client/cli/layout/layout.h"

namespace gpulane::cli {

// For a daemon of 0.1, which cannot describe a request. Such a daemon runs no later operation, so
// the case of one may give results that have no layout.
Layouts InferLayouts(const Dataset& input, const Request& request);

}  // namespace gpulane::cli
