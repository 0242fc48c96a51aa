#pragma once

#include <cstdint>

namespace gpulane {

// Which outputs of a convolution are wanted. The names are scipy.signal's, and kCausal is lfilter.
enum class WindowMode : uint8_t { kSame, kFull, kValid, kCausal };

}  // namespace gpulane
