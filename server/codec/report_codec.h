#pragma once

#include "gpu/exec/report.h"
#include "gpu/schedule/scheduler.h"
#include "gpulane/v1/report.pb.h"

namespace gpulane::server {

v1::Device EncodeDevice(const DeviceInfo& info);

// All but what it says of the request and the daemon.
v1::Report EncodeReport(const Report& report);

v1::DeviceStatus EncodeDeviceStatus(const DeviceInfo& info, const Usage& usage);

}  // namespace gpulane::server
