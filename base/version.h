#pragma once

namespace gpulane {

inline constexpr char kVersion[] = "0.1.0";

// That of the contract, which proto/gpulane/v1/array.proto explains.
inline constexpr int kRevision = 2;

}  // namespace gpulane
