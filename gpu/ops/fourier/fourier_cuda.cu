#include <bit>

#include "gpu/device/cuda/launch.cuh"
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/fourier/by_cufft.cuh"
#include "gpu/ops/fourier/transformer.h"

namespace gpulane {
namespace {

using fourier::ByCufft;
using fourier::Task;

constexpr int kPassThreads = 256;
// Of the lines that a block transforms at once.
constexpr int kBlockBytes = 16 << 10;
// Lines that lie side by side are read in runs of at least this.
constexpr int kRunBytes = 64;

// A block has 2^`line_bits` lines, and each of those an equal part of its threads.
template <typename T>
__global__ void __launch_bounds__(kPassThreads)
    PassKernel(const __grid_constant__ FourierPass<T> pass, int line_bits) {
  const int pitch = PaddedLine<T>::Pitch(pass.room());
  const int step = kPassThreads >> line_bits;
  const int thread = threadIdx.x;
  Complex<T>* const buffer = SharedMemory<Complex<T>>();

  // Calls visit(line, the block's place for it, element), with neighbouring threads on neighbouring
  // addresses.
  const auto for_each = [&](const Divisor& stride, int count, auto visit) {
    const bool along = stride.value() == 1;
    const int own = along ? thread / step : thread & ((1 << line_bits) - 1);
    const int64_t index = (int64_t{blockIdx.x} << line_bits) + own;
    if (index >= pass.lines) return;
    const auto line = pass.LineAt(index);
#pragma unroll 4
    for (int r = along ? thread % step : thread >> line_bits; r < count; r += step)
      visit(line, own * pitch, r);
  };

  for_each(pass.input_stride, pass.inputs(), [&](const auto& line, int place, int r) {
    PaddedLine<T>{buffer + place}[r] =
        pass.Entering(*pass.InputAt(line, r), r, [&] { return pass.twiddles[r * line.turn]; });
  });
  const PaddedLine<T> own{buffer + thread / step * pitch};
  const PaddedLine<T> spare{own.elements + (pitch << line_bits)};
  const PaddedLine<T> spectrum =
      pass.Transform(own, spare, {thread % step, step}, [] { __syncthreads(); });
  Complex<T>* const spectra = buffer + (spectrum.elements - own.elements);
  for_each(pass.output_stride, pass.outputs(), [&](const auto& line, int place, int r) {
    *pass.OutputAt(line, r) = pass.Leaving(PaddedLine<T>{spectra + place}[r], r);
  });
}

struct OnCuda {
  using Context = CudaContext;

  static int MaxRadix(int size, bool alone) { return kBlockBytes / (alone ? size : kRunBytes); }

  template <typename T>
  static absl::Status Run(Stages<CudaContext>& stages, const FourierPass<T>& pass) {
    const int pitch = PaddedLine<T>::Pitch(pass.room());
    const unsigned fitting = kBlockBytes / sizeof(Complex<T>) / pass.radix.length();
    const int line_bits = std::bit_width(std::min<unsigned>(fitting, kPassThreads)) - 1;
    const Grid grid{CeilDiv(pass.lines, 1 << line_bits), kPassThreads,
                    2 * (pitch << line_bits) * static_cast<int>(sizeof(Complex<T>))};
    return stages.Queue(
        [&] { return Launch(stages.context(), grid, PassKernel<T>, pass, line_bits); });
  }

  template <typename T>
  static bool HasLibrary(const CudaContext& cuda, const Task& task) {
    // One pass of ours is quicker than cuFFT between two transposes.
    const bool one_pass = task.kind == FftKind::kComplex && task.rows == 1 &&
                          task.layout.length <= MaxRadix(sizeof(Complex<T>), false) &&
                          SmallFactors(task.layout.length);
    return ByCufft<T>::Takes(cuda, task) && !(one_pass && ByCufft<T>::Transposes(task));
  }

  template <typename T>
  static absl::StatusOr<bool> Delegate(Stages<CudaContext>& stages, const Task& task,
                                       const void* input, void* output) {
    return ByCufft<T>(stages, task).Run(input, output);
  }
};

}  // namespace

absl::StatusOr<Method> Fourier::Choose(const CudaContext& cuda, Operands operands) const {
  ASSIGN_OR_RETURN(const fourier::Measured measured,
                   fourier::Measure<OnCuda>(cuda, *this, operands));
  Method method = measured.method;
  if (operands[0].bounded || !measured.uses_library) return method;
  method.algorithm = "cufft";
  method.cost = method.cost.OrAtWorst(Cufft::kAsLongAsPlanning);
  return method;
}

absl::Status Fourier::Run(const CudaContext& cuda, const KernelArgs& args) const {
  Stages stages(cuda, args);
  return fourier::Transform<OnCuda>(*this, stages, args).status();
}

}  // namespace gpulane
