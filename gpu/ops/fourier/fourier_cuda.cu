#include <bit>
#include <limits>

#include "gpu/device/cuda/launch.cuh"
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/fft/cufft.h"
#include "gpu/ops/fourier/transformer.h"

namespace gpulane {
namespace {

using fourier::Task;

constexpr int kPassThreads = 256;
// Of the lines that a block transforms at once.
constexpr int kBlockBytes = 16 << 10;
// Lines that lie side by side are read in runs of at least this.
constexpr int kRunBytes = 64;

// Under this, making a plan costs more than cuFFT could gain. It counts in 32 bits.
constexpr int64_t kLeastForCufft = 1 << 18;
constexpr int64_t kMostForCufft = std::numeric_limits<int>::max();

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

// Nothing if cuFFT is absent or would not be quicker, or if the lines are not evenly spaced.
std::optional<Cufft::Batch> BatchFor(const CudaContext& cuda, const Task& task,
                                     bool double_precision) {
  const AxisLayout& layout = task.layout;
  const int64_t count = layout.lines() * layout.length;
  const bool interleaved = task.kind == FftKind::kComplex && layout.outer == 1 && layout.inner > 1;
  if (!cuda.cufft->status().ok() || count < kLeastForCufft || count > kMostForCufft ||
      layout.length < 4 || (layout.inner > 1 && !interleaved) || !SmallFactors(layout.length) ||
      !SmallFactors(task.rows))
    return std::nullopt;
  return Cufft::Batch{double_precision,
                      static_cast<int>(task.rows),
                      static_cast<int>(layout.length),
                      static_cast<int>(layout.lines() / task.rows),
                      task.kind,
                      interleaved};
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

  // Whether cuFFT can do with its work area shows only in a plan, so room is measured for both
  // ways.
  template <typename T>
  static absl::StatusOr<bool> Delegate(Stages<CudaContext>& stages, const Task& task,
                                       const void* input, void* output) {
    const CudaContext& cuda = stages.context();
    const std::optional<Cufft::Batch> batch = BatchFor(cuda, task, sizeof(T) == 8);
    if (!batch) return false;
    const bool served = stages.running() && cuda.cufft->Serves(*batch).value_or(false);
    if (stages.running() && !served) return false;
    RETURN_IF_ERROR(stages.Briefly(
        [&] { return RunCufft<T>(stages, task, *batch, const_cast<void*>(input), output); }));
    return served;
  }

  template <typename T>
  static absl::Status RunCufft(Stages<CudaContext>& stages, const Task& task,
                               const Cufft::Batch& batch, void* input, void* output) {
    const CudaContext& cuda = stages.context();
    const auto scale = static_cast<T>(task.scale);
    AxisLayout spectrum = task.layout;
    if (task.kind != FftKind::kComplex) spectrum.length = spectrum.length / 2 + 1;
    const int64_t count = spectrum.lines() * spectrum.length;
    char* const work = stages.NewTable<char>(batch.bytes());
    if (task.kind == FftKind::kToReal) {
      // cuFFT overwrites this input, and does not ignore what cannot be in a real signal's
      // spectrum.
      Complex<T>* const copy = stages.NewTable<Complex<T>>(count);
      RETURN_IF_ERROR(stages.Each(count, fourier::Symmetrize<T>{{spectrum, spectrum.length},
                                                                task.layout.length,
                                                                scale,
                                                                static_cast<Complex<T>*>(input),
                                                                copy}));
      input = copy;
    }
    RETURN_IF_ERROR(stages.Queue([&] {
      return cuda.cufft->Transform(batch, task.inverse, input, output, work, cuda.stream);
    }));
    if (task.kind == FftKind::kToReal || scale == 1) return absl::OkStatus();
    return stages.Each(count, fourier::Scale<T>{static_cast<Complex<T>*>(output), scale});
  }
};

}  // namespace

absl::StatusOr<Method> Fourier::Choose(const CudaContext& cuda, Operands operands) const {
  ASSIGN_OR_RETURN(Method method, fourier::MethodOn<OnCuda>(cuda, *this, operands));
  const ArraySpec signal = SignalOf(operands[0].spec);
  const auto delegated = [&](int axis) {
    const bool halved = real && axis == axes.back();
    return BatchFor(cuda,
                    {halved ? FftKind::kFromReal : FftKind::kComplex, LayoutAround(signal, axis)},
                    false)
        .has_value();
  };
  if (operands[0].bounded || std::ranges::none_of(axes, delegated)) return method;
  method.algorithm = "cufft";
  method.cost = method.cost.OrAtWorst(Cufft::kAsLongAsPlanning);
  return method;
}

absl::Status Fourier::Run(const CudaContext& cuda, const KernelArgs& args) const {
  Stages stages(cuda, args);
  return fourier::Transform<OnCuda>(*this, stages, args);
}

}  // namespace gpulane
