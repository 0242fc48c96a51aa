// What the daemon says, for people and as JSON.
#pragma once

#include <string>

#include "absl/time/time.h"
#include "client/client.h"

namespace gpulane::cli {

// The device and where the time went. `round_trip` is as the client measured it.
std::string FormatTiming(const client::Reply& reply, absl::Duration round_trip);

std::string FormatDevices(const v1::ListDevicesResponse& response);

// One line, with the proto's field names.
std::string ToJson(const google::protobuf::Message& message);

// The report's fields, then "transport", "round_trip_ms" and "result", whose elements are there
// only `with_values`.
std::string ToJson(const client::Reply& reply, absl::Duration round_trip,
                   const client::Array& result, bool with_values);

}  // namespace gpulane::cli
