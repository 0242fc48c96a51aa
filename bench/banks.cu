// The FFT of the fused convolution, there and back, with its layout of shared memory and with a
// plain one. The benchmark launches it beside its own arrays.
#include <cuda_runtime.h>

#include "gpu/fft/block_fft.cuh"

namespace gpulane {
namespace {

constexpr int kBits = 12;
using Padded = BlockFft<float, kBits>;

__global__ void FillTable(Complex<float>* table) { Padded::FillTable(table); }

template <typename Fft>
__global__ void __launch_bounds__(Fft::kThreads)
    ThereAndBack(const Complex<float>* table, const Complex<float>* input, Complex<float>* output) {
  __shared__ Complex<float> shared[Fft::kSharedBytes / sizeof(Complex<float>)];
  const Fft fft(shared, table);
  const int first = blockIdx.x * Fft::kSize + threadIdx.x;
  typename Fft::Registers v;
#pragma unroll
  for (int k = 0; k < Fft::kRadix; ++k) v[k] = input[first + k * Fft::kThreads];
  fft.Forward(v);
#pragma unroll
  for (auto& each : v) each = {each.real / Fft::kSize, -each.imaginary / Fft::kSize};
  fft.Backward(v);
#pragma unroll
  for (int k = 0; k < Fft::kRadix; ++k) output[first + k * Fft::kThreads] = v[k].Conjugate();
}

}  // namespace

// Queues that on the default stream for `count` complex numbers, a multiple of 4,096. `table` has
// room for 4,096. Gives CUDA's error code.
extern "C" int GpulaneThereAndBack(bool padded, Complex<float>* table, const Complex<float>* input,
                                   Complex<float>* output, int count) {
  const auto kernel = padded ? ThereAndBack<Padded> : ThereAndBack<BlockFft<float, kBits, false>>;
  FillTable<<<1, Padded::kThreads>>>(table);
  kernel<<<count / Padded::kSize, Padded::kThreads>>>(table, input, output);
  return cudaGetLastError();
}

}  // namespace gpulane
