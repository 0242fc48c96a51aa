#pragma once

namespace gpulane {

// The text of the file VERSION.
inline constexpr char kVersion[] =
#include "base/version.inc"
    ;

// That of the contract, which proto/gpulane/v1/array.proto explains.
inline constexpr int kRevision = 2;

}  // namespace gpulane
