#pragma once

#include "gpu/runtime/report.h"
#include "gpu/runtime/scheduler.h"
#include "gpulane/v1/report.pb.h"

namespace gpulane::server {

// All but the request id.
v1::Report EncodeReport(const Report& report);

v1::DeviceStatus EncodeDeviceStatus(const DeviceInfo& info, const Usage& usage);

}  // namespace gpulane::server
