#pragma once

#include <cstdint>

namespace gpulane {

// A real signal has only the first half of its spectrum stored.
enum class FftKind : uint8_t { kComplex, kFromReal, kToReal };

}  // namespace gpulane
