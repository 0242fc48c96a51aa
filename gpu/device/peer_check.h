#pragma once

#include <memory>
#include <span>

#include "gpu/device/device.h"

namespace gpulane {

// Proves with a small copy that each device gets what it copies from each other. With some drivers
// and IOMMU settings, such a copy succeeds and writes nothing.
absl::Status CheckPeerCopies(std::span<const std::unique_ptr<Device>> devices);

}  // namespace gpulane
