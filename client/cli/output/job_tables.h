// What runs on a daemon, as tables for people. Callers' text stays on its line, as text.
#pragma once

#include <map>
#include <string>

#include "gpulane/v1/service.pb.h"

namespace gpulane::cli {

// A name in credentials, which may be empty.
std::string FormatCaller(const std::string& name);

std::string FormatJobs(const v1::ListJobsResponse& listed);

// `shares` has, by name, the share of the last while for which each caller's kernels ran.
std::string FormatCallers(const v1::ListJobsResponse& listed,
                          const std::map<std::string, double>& shares = {});

// A line for each device.
std::string FormatLoad(const v1::ListDevicesResponse& listed);

}  // namespace gpulane::cli
