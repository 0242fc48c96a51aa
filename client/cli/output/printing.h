// What the daemon says, for people and as JSON.
#pragma once

#include <span>
#include <string>

#include "absl/time/time.h"
#include "client/client.h"

namespace gpulane::cli {

// Its name, kind and index.
std::string Headline(const v1::Device& device);

// In quotes.
std::string JsonString(const std::string& text);

// The device and where the time went, with bars. `round_trip` is as the client measured it.
std::string FormatTiming(const client::Reply& reply, absl::Duration round_trip);

std::string FormatDevices(const v1::ListDevicesResponse& response);

// One line, with the proto's field names.
std::string ToJson(const google::protobuf::Message& message);

// The report's fields, "transport" and "round_trip_ms", with no braces around them.
std::string JsonMembers(const client::Reply& reply, absl::Duration round_trip);

// Those, the first of `results` as "result", and if there are several, all by name in "outputs".
// Their elements are there only `with_values`.
std::string ToJson(const client::Reply& reply, absl::Duration round_trip,
                   std::span<const client::NamedArray> results, bool with_values);

}  // namespace gpulane::cli
