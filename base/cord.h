#pragma once

#include <algorithm>
#include <string_view>

#include "absl/strings/cord.h"

namespace gpulane {

inline void CopyCord(const absl::Cord& bytes, char* to) {
  for (const std::string_view chunk : bytes.Chunks()) to = std::ranges::copy(chunk, to).out;
}

}  // namespace gpulane
