#pragma once

namespace gpulane {

inline constexpr char kVersion[] = "0.1.0";

}  // namespace gpulane
