// Overlap-save inside one kernel: a block transforms some samples, multiplies by the mask's
// spectrum and transforms back.
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/fft/block_fft.cuh"
#include "gpu/ops/convolve_nd/cuda/kernels.cuh"
#include "gpu/ops/convolve_nd/non_finite.h"

namespace gpulane {
namespace {

using Sample = Complex<float>;
using RowFft = BlockFft<float, 12>;

constexpr int64_t kMaxRowTaps = RowFft::kSize / 2;

// The roots of unity, and then the spectrum.
constexpr int64_t kRowTableSize = RowFft::kTableSize + RowFft::kSize;

// The outputs of one block.
int64_t StepOf(const WindowAxis& rows) { return RowFft::kSize - rows.span(); }

__global__ void __launch_bounds__(RowFft::kThreads)
    MaskSpectrumKernel(WindowAxis rows, const Sample* mask, Sample* table) {
  RowFft::Registers v;
#pragma unroll
  for (int k = 0; k < RowFft::kRadix; ++k) {
    const int tap = threadIdx.x + k * RowFft::kThreads;
    v[k] = tap < rows.taps ? mask[tap * rows.mask_stride].Conjugate() / RowFft::kSize : Sample{};
  }
  RowFft::FillTable(table);
  RowFft(SharedMemory<Sample>(), table).Forward(v);
#pragma unroll
  for (int k = 0; k < RowFft::kRadix; ++k)
    table[RowFft::kTableSize + threadIdx.x + k * RowFft::kThreads] = v[k];
}

// For a block over which a NaN or an infinity has spread. Out of line, it costs the rest no
// registers.
__device__ __noinline__ void SumDirectly(const DirectSums<Sample>& sums, int64_t first, int count) {
  for (int i = threadIdx.x; i < count; i += RowFft::kThreads)
    sums.arrays().output[first + i] = sums.At(first + i);
}

__global__ void __launch_bounds__(RowFft::kThreads, 4)
    ComplexRowsKernel(const __grid_constant__ DirectSums<Sample> sums, Part part, Divisor blocks,
                      int step, const Sample* table) {
  const WindowAxis& rows = sums.window().axes[1];
  int64_t group = blockIdx.x;
  const int64_t begin = part.rows.begin + blocks.Split(group) * step;
  group += part.groups.begin;
  const int64_t first = begin + rows.origin + threadIdx.x;

  const RowFft fft(SharedMemory<Sample>(), table);
  RowFft::Registers v;
  if (begin + rows.origin >= 0 && begin + rows.origin + RowFft::kSize <= rows.length) {
#pragma unroll
    for (int k = 0; k < RowFft::kRadix; ++k)
      v[k] = sums.arrays().input[group * rows.length + first + k * RowFft::kThreads];
  } else {
    // Past the last window, samples may not have arrived, and must not change any rounding.
    const int64_t end = min(begin + step, rows.outputs) + rows.origin + rows.span();
    // Registers cannot be indexed, so these go through shared memory.
#pragma unroll 1
    for (int k = 0; k < RowFft::kRadix; ++k) {
      const int64_t position = first + k * RowFft::kThreads;
      fft.Own(k) = position < end
                       ? sums.arrays().Load(Combine(group * rows.length,
                                                    rows.Locate(position, sums.window().boundary)))
                       : Sample{};
    }
#pragma unroll
    for (int k = 0; k < RowFft::kRadix; ++k) v[k] = fft.Own(k);
  }
  fft.Forward(v);
  fft.Correlate(v, table + RowFft::kTableSize + threadIdx.x);

  const auto count = static_cast<int>(min(int64_t{step}, part.rows.end - begin));
  Sample* const output = sums.arrays().output + group * rows.outputs + begin;
#pragma unroll
  for (int k = 0; k < RowFft::kRadix; ++k) {
    if (const int i = threadIdx.x + k * RowFft::kThreads; i < count) output[i] = v[k].Conjugate();
  }
  if (RowFft::SurelyFinite(v)) return;
  bool finite = true;
#pragma unroll
  for (const Sample& z : v) finite = finite && by_fft::IsFinite(z);
  if (!finite) SumDirectly(sums, group * rows.outputs + begin, count);
}

}  // namespace

absl::StatusOr<Method> OfferComplexRows(const Stencil& stencil) {
  const Window window = stencil.window();
  if (stencil.input.dtype != DType::kComplex64 || window.rank != 2 ||
      window.last().taps > kMaxRowTaps)
    return InvalidArgument("takes rows of complex64");
  const auto blocks = static_cast<double>(window.axes[0].length *
                                          CeilDiv(window.last().outputs, StepOf(window.last())));
  constexpr double kWorkOfBlock = 200.0 * RowFft::kSize;
  // Blocks lie where they would in one launch, so the bits do not depend on how the input arrives.
  return Method{
      .algorithm = "fft",
      .cost = Cost::Arithmetic(blocks * kWorkOfBlock).OrAtWorst(stencil.WorkOfDirectSums()),
      .scratch_bytes = kRowTableSize * sizeof(Sample),
      .granule = StepOf(window.last()),
      .prepared_bytes = kRowTableSize * sizeof(Sample)};
}

absl::Status RunComplexRows(const CudaContext& cuda, const Stencil& stencil,
                            const KernelArgs& args) {
  const DirectSums<Sample> sums(stencil, args);
  const WindowAxis& rows = sums.window().last();
  auto* const table =
      static_cast<Sample*>(args.prepared.data != nullptr ? args.prepared.data : args.scratch);
  if (!args.prepared.ready)
    RETURN_IF_ERROR(Launch(cuda, {1, RowFft::kThreads, RowFft::kSharedBytes}, MaskSpectrumKernel,
                           rows, sums.arrays().mask, table));
  const Divisor blocks(CeilDiv(args.part.rows.size(), StepOf(rows)));
  return Launch(cuda,
                {args.part.groups.size() * blocks.value(), RowFft::kThreads, RowFft::kSharedBytes},
                ComplexRowsKernel, sums, args.part, blocks, static_cast<int>(StepOf(rows)), table);
}

}  // namespace gpulane
