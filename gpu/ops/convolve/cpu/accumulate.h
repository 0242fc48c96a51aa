// The inner loop of the CPU's convolution, in the widest vectors that the processor has.
#pragma once

#include <cstdint>
#include <span>

namespace gpulane {

// Accumulate() works in whole vectors, so it reads and writes up to this many elements past
// `count`.
inline constexpr int kAccumulateSlack = 64;

// sums[i] += sum over t of weights[t] * samples[i + t * stride], for i in [0, count).
void Accumulate(const float* samples, int64_t stride, std::span<const float> weights, int64_t count,
                float* sums);
void Accumulate(const double* samples, int64_t stride, std::span<const double> weights,
                int64_t count, double* sums);
void Accumulate(const uint64_t* samples, int64_t stride, std::span<const uint64_t> weights,
                int64_t count, uint64_t* sums);

}  // namespace gpulane
