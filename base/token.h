#pragma once

#include <sys/random.h>

#include <array>
#include <cstdint>
#include <string>

#include "absl/log/check.h"
#include "absl/strings/str_format.h"

namespace gpulane {

inline constexpr size_t kTokenLength = 32;

// 128 bits in hexadecimal that nobody can guess.
inline std::string NewToken() {
  std::array<uint64_t, 2> bits;
  // A request this small is never cut short.
  CHECK_EQ(getrandom(bits.data(), sizeof bits, 0), static_cast<ssize_t>(sizeof bits));
  return absl::StrFormat("%016x%016x", bits[0], bits[1]);
}

}  // namespace gpulane
