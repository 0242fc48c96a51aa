// The functions for which the C library is slow, since it takes one number at a time.
#pragma once

#include <array>

namespace gpulane {

inline constexpr int kVectorBatch = 64;

template <typename T>
using VectorBatch = std::array<T, kVectorBatch>;

// Applies the function that has this number, with `others` as its second operand if it takes one.
// False, with nothing changed, if it has no vector form.
bool ApplyInVectors(int function, VectorBatch<float>& values, const VectorBatch<float>& others);
bool ApplyInVectors(int function, VectorBatch<double>& values, const VectorBatch<double>& others);

}  // namespace gpulane
