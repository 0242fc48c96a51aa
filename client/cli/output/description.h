#pragma once

#include <string>

#include "client/client.h"

namespace gpulane::cli {

// The device, each step's results and algorithm, and the memory and work that `request` needs.
std::string FormatDescription(const client::Request& request, const v1::Description& description,
                              bool flows);

}  // namespace gpulane::cli
