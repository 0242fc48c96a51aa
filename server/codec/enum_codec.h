// Each enum of the contract lists UNSPECIFIED and then its C++ twin's values, in the same order.
#pragma once

#include <string_view>

#include "base/status_macros.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/generated_enum_reflection.h"

namespace gpulane::server {

template <typename Wire, typename Enum>
constexpr Wire EncodeEnum(Enum value) {
  return static_cast<Wire>(static_cast<int>(value) + 1);
}

// For a static_assert beside each use.
template <typename Wire, typename Enum>
constexpr bool FollowsOrder(Wire wire, Enum value) {
  return wire == EncodeEnum<Wire>(value);
}

// A number that this build does not know is an error, never the default.
template <typename Wire, typename Enum>
absl::StatusOr<Enum> DecodeEnum(std::string_view field, Wire wire, Enum unspecified) {
  const google::protobuf::EnumDescriptor* known = google::protobuf::GetEnumDescriptor<Wire>();
  const int number = wire;
  if (number < 0 || number >= known->value_count()) {
    return InvalidArgument(field, " is ", number, " but must be one of ", known->value(1)->name(),
                           " to ", known->value(known->value_count() - 1)->name());
  }
  return number == 0 ? unspecified : static_cast<Enum>(number - 1);
}

}  // namespace gpulane::server
