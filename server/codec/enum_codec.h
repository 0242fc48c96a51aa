// The contract's enums and optional fields, as C++ has them. Nothing follows from an enum's order.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/reason.h"
#include "base/status_macros.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/generated_enum_reflection.h"
#include "gpu/array/dtype.h"
#include "gpu/ops/window/boundary.h"
#include "gpu/ops/window/mode.h"
#include "gpulane/v1/array.pb.h"
#include "gpulane/v1/operations.pb.h"

namespace gpulane::server {

// A number that this build does not know is an error, never the default.
template <typename Wire>
absl::Status UnknownValue(std::string_view field, Wire wire) {
  return WithReason(kUnknownField,
                    InvalidArgument(field, " is ", static_cast<int>(wire), ", which is no ",
                                    google::protobuf::GetEnumDescriptor<Wire>()->name(),
                                    " that this daemon knows"));
}

// Gives `unspecified` for 0, and refuses any other value that `table` lacks.
template <typename Wire, typename Enum, size_t kRows>
absl::StatusOr<Enum> DecodeEnum(std::string_view field, Wire wire,
                                const std::array<std::pair<Wire, Enum>, kRows>& table,
                                Enum unspecified) {
  if (wire == 0) return unspecified;
  for (const auto& [key, value] : table) {
    if (key == wire) return value;
  }
  const auto name = [](Wire value) {
    return google::protobuf::GetEnumDescriptor<Wire>()->FindValueByNumber(value);
  };
  if (name(wire) == nullptr) return UnknownValue(field, wire);
  std::vector<std::string_view> allowed;
  allowed.reserve(kRows);
  for (const auto& row : table) allowed.push_back(name(row.first)->name());
  return InvalidArgument(field, " is ", name(wire)->name(), " but must be one of ",
                         absl::StrJoin(allowed, ", "));
}

inline absl::StatusOr<Boundary> DecodeBoundary(v1::Boundary wire,
                                               Boundary unspecified = Boundary::kZero) {
  constexpr std::array kBoundaries = {
      std::pair(v1::BOUNDARY_ZERO, Boundary::kZero),
      std::pair(v1::BOUNDARY_NEAREST, Boundary::kNearest),
      std::pair(v1::BOUNDARY_REFLECT, Boundary::kReflect),
      std::pair(v1::BOUNDARY_MIRROR, Boundary::kMirror),
      std::pair(v1::BOUNDARY_WRAP, Boundary::kWrap),
  };
  return DecodeEnum("boundary", wire, kBoundaries, unspecified);
}

inline absl::StatusOr<WindowMode> DecodeMode(v1::Mode wire, WindowMode unspecified) {
  constexpr std::array kModes = {
      std::pair(v1::MODE_SAME, WindowMode::kSame),
      std::pair(v1::MODE_FULL, WindowMode::kFull),
      std::pair(v1::MODE_VALID, WindowMode::kValid),
      std::pair(v1::MODE_CAUSAL, WindowMode::kCausal),
  };
  return DecodeEnum("mode", wire, kModes, unspecified);
}

std::optional<int> AxisOf(const auto& message) {
  return message.has_axis() ? std::optional(message.axis()) : std::nullopt;
}

// Nothing for DTYPE_UNSPECIFIED.
inline absl::StatusOr<std::optional<DType>> DecodeDtype(v1::Dtype wire) {
  const std::optional<DType> dtype = DTypeFromWire(wire);
  if (dtype || wire == v1::DTYPE_UNSPECIFIED) return dtype;
  return UnknownValue("dtype", wire);
}

inline v1::Dtype EncodeDtype(DType dtype) { return static_cast<v1::Dtype>(dtype); }

}  // namespace gpulane::server
