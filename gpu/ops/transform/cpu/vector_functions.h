// The functions for which the C library is slow, since it takes one number at a time.
#pragma once

#include <array>

namespace gpulane {

inline constexpr int kVectorBatch = 64;

template <typename T>
using VectorBatch = std::array<T, kVectorBatch>;

// Applies the function that has this number. Only one of two operands reads `others`. False, with
// nothing changed, unless it is one of those.
bool ApplyInVectors(int function, VectorBatch<float>& values, const VectorBatch<float>& others);
bool ApplyInVectors(int function, VectorBatch<double>& values, const VectorBatch<double>& others);

}  // namespace gpulane
