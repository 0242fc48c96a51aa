// The functions for which the C library is slow, since it takes one number at a time.
#pragma once

#include <array>

namespace gpulane {

inline constexpr int kVectorBatch = 64;

template <typename T>
using VectorBatch = std::array<T, kVectorBatch>;

// Applies the function of one operand that has this number. False, with nothing changed, unless it
// is one of those.
bool ApplyInVectors(int function, VectorBatch<float>& values);
bool ApplyInVectors(int function, VectorBatch<double>& values);

}  // namespace gpulane
