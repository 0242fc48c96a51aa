// A volume is a stack of planes along the first axis of the mask. Within a plane, a tile's rows are
// laid end to end and transformed as one signal, since what a tap takes from the next row lands
// outside the tile's outputs. Two tiles are the two parts of a complex signal. Across the planes,
// each frequency then has a short direct sum.
//
// That is three passes over memory, where transforms of the whole volume take over ten.
#include <array>

#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/fft/block_fft.cuh"
#include "gpu/ops/convolve_nd/cuda/kernels.cuh"
#include "gpu/ops/convolve_nd/non_finite.h"
#include "gpu/ops/window/row_cursor.cuh"
#include "gpu/ops/window/tiling.h"

namespace gpulane {
namespace planes {

using by_fft::Findings;
using Number = Complex<float>;

// A tile's rows and columns together.
constexpr int kMaxLines = 512;
// Past this many samples for each of the extended volume, transforms of the whole do better.
constexpr double kMaxWaste = 4;

// The tiles of all planes, in pairs. Each block has one.
struct Pairs {
  // Gives the first of this block's tiles, and leaves in `count` how many it has.
  __device__ int64_t FirstTile(int& count) const {
    int64_t plane = blockIdx.x;
    const int64_t first = 2 * pairs_in_plane.Split(plane);
    count = static_cast<int>(min(tiles_in_plane - first, int64_t{2}));
    return plane * tiles_in_plane + first;
  }

  __device__ Number* Spectrum(int size) const {
    return spectra +
           (blockIdx.x + pairs_in_group.Quotient(blockIdx.x) * pairs_between_groups) * size;
  }

  Tiling tiling;
  int64_t tiles_in_plane;
  Divisor pairs_in_plane;
  Divisor pairs_in_group;
  // A group has spectra for the planes of its halo too.
  int64_t pairs_between_groups;
  Number* spectra;
  const Number* roots;
};

// Where each row and each column of a block's two tiles lies in an array.
template <typename Fft>
class Lines {
 public:
  static constexpr int kSharedBytes = Fft::kSharedBytes + (kMaxLines + 1) * sizeof(longlong2);

  // of_row(half, row) and of_column(half, column) give offsets, or kOutside. They can be used after
  // the next barrier.
  template <typename OfRow, typename OfColumn>
  __device__ __forceinline__ Lines(const Tiling& tiling, OfRow of_row, OfColumn of_column)
      : tiling_(tiling),
        offsets_(reinterpret_cast<longlong2*>(SharedMemory<char>() + Fft::kSharedBytes)) {
    // One more row stands for what the transform has past the tile's end.
    const int rows = tiling.rows() + 1;
    for (int i = threadIdx.x; i < 2 * (rows + tiling.width().value()); i += Fft::kThreads) {
      const int line = i / 2;
      int64_t offset = kOutside;
      if (line < tiling.rows()) offset = of_row(i % 2, line);
      if (line >= rows) offset = of_column(i % 2, line - rows);
      // So that a sum with it is negative.
      if (offset == kOutside) offset = -(int64_t{1} << 61);
      (i % 2 == 0 ? offsets_[line].x : offsets_[line].y) = offset;
    }
  }

  // Calls visit(part of v, its offset) for the thread's elements of both tiles. The offset is
  // negative where they are outside.
  template <typename Visitor>
  __device__ __forceinline__ void ForOwnElements(Fft::Registers& v, Visitor visit) const {
    RowCursor<Fft::kThreads> at(tiling_.width());
#pragma unroll
    for (int k = 0; k < Fft::kRadix; ++k, at.Advance()) {
      const longlong2 row = offsets_[min(at.row, tiling_.rows())];
      const longlong2 column = offsets_[tiling_.rows() + 1 + at.column];
      visit(v[k].real, row.x + column.x);
      visit(v[k].imaginary, row.y + column.y);
    }
  }

 private:
  const Tiling& tiling_;
  longlong2* offsets_;
};

// A block for each plane of the mask. All write the same roots.
template <typename Fft>
__global__ void __launch_bounds__(Fft::kThreads)
    MaskKernel(const __grid_constant__ Tiling tiling, int taps_in_plane, const float* mask,
               Number* spectra, Number* roots) {
  const WindowAxis& last = tiling.window().last();
  const auto columns = static_cast<int>(last.taps);
  float* const spread = SharedMemory<float>();
  for (int i = threadIdx.x; i < Fft::kSize; i += Fft::kThreads) spread[i] = 0;
  __syncthreads();
  mask += blockIdx.x * tiling.window().axes[1].mask_stride;
  for (int tap = threadIdx.x; tap < taps_in_plane; tap += Fft::kThreads) {
    const auto [place, first] = tiling.TapRowAt(tap / columns);
    spread[place + tap % columns] = mask[first + tap % columns * last.mask_stride];
  }
  __syncthreads();
  typename Fft::Registers v;
#pragma unroll
  for (int k = 0; k < Fft::kRadix; ++k)
    v[k] = {spread[threadIdx.x + k * Fft::kThreads] / Fft::kSize, 0};
  Fft::FillTable(roots);
  Fft(SharedMemory<Number>(), roots).Forward(v);
#pragma unroll
  for (int k = 0; k < Fft::kRadix; ++k)
    spectra[blockIdx.x * Fft::kSize + threadIdx.x + k * Fft::kThreads] = v[k];
}

// As many blocks as leave each thread twice the registers that its numbers take.
template <typename Fft>
constexpr int kResidentBlocks = (1 << 14) / Fft::kSize;

// It leaves conjugates, because the taps run forwards.
template <typename Fft>
__global__ void __launch_bounds__(Fft::kThreads, kResidentBlocks<Fft>)
    ForwardKernel(const __grid_constant__ Pairs pairs, StencilArrays<float> arrays,
                  Findings* findings) {
  const Tiling& tiling = pairs.tiling;
  const WindowAxis& last = tiling.window().last();
  int count = 0;
  const int64_t first = pairs.FirstTile(count);
  // A tile without a partner is taken twice.
  const Lines<Fft> lines(
      tiling, [&](int half, int row) { return tiling.InputRow(first + half % count, row); },
      [&](int half, int column) {
        return last.Locate(tiling.FirstColumn(first + half % count) + last.origin + column,
                           tiling.window().boundary);
      });
  __syncthreads();

  typename Fft::Registers v;
  lines.ForOwnElements(v, [&](float& part, int64_t offset) {
    part = offset < 0 ? arrays.outside : arrays.input[offset];
  });
  if (!Fft::SurelyFinite(v)) {
#pragma unroll
    for (Number& z : v) z = {findings->Entering(z.real), findings->Entering(z.imaginary)};
  }
  Fft(SharedMemory<Number>(), pairs.roots).Forward(v);
  Number* const spectrum = pairs.Spectrum(Fft::kSize) + threadIdx.x;
#pragma unroll
  for (int k = 0; k < Fft::kRadix; ++k) spectrum[k * Fft::kThreads] = v[k].Conjugate();
}

template <typename Fft>
__global__ void __launch_bounds__(Fft::kThreads, kResidentBlocks<Fft>)
    BackwardKernel(const __grid_constant__ Pairs pairs, float* output, Findings* findings) {
  typename Fft::Registers v;
  const Number* const spectrum = pairs.Spectrum(Fft::kSize) + threadIdx.x;
#pragma unroll
  for (int k = 0; k < Fft::kRadix; ++k) v[k] = spectrum[k * Fft::kThreads];

  const Tiling& tiling = pairs.tiling;
  int count = 0;
  const int64_t first = pairs.FirstTile(count);
  const Lines<Fft> lines(
      tiling,
      [&](int half, int row) {
        return half < count ? tiling.OutputRowFrom(first + half, row) : kOutside;
      },
      [&](int half, int column) {
        const int64_t position = tiling.FirstColumn(first + half) + column;
        return column < tiling.output_width().value() && position < tiling.window().last().outputs
                   ? position
                   : kOutside;
      });

  Fft(SharedMemory<Number>(), pairs.roots).Backward(v);
#pragma unroll
  for (Number& z : v) z = z.Conjugate();
  if (!Fft::SurelyFinite(v)) {
#pragma unroll
    for (Number& z : v) z = {findings->Leaving(z.real), findings->Leaving(z.imaginary)};
  }
  lines.ForOwnElements(v, [&](float& part, int64_t offset) {
    if (offset >= 0) output[offset] = part;
  });
}

// A thread has one frequency of so many planes at a time. It takes the taps in groups.
constexpr int kOwnPlanes = 16;
constexpr int kTapsAtOnce = 8;
constexpr int kMaxWarps = 8;

// The spectra are [groups, outputs + taps - 1, plane], and the mask's are [taps, size].
struct Stack {
  // The sums for the outputs from `first`. `samples` and `weights` are at the thread's frequency.
  __device__ __forceinline__ void AddUp(const Number* samples, const Number* weights, int64_t first,
                                        Number (&sums)[kOwnPlanes]) const {
    const auto sample = [&](int i) { return samples[min(first + i, outputs + taps - 2) * plane]; };
    Number window[kOwnPlanes - 1 + kTapsAtOnce];
#pragma unroll
    for (int i = 0; i < kOwnPlanes - 1; ++i) window[i] = sample(i);
#pragma unroll 1
    for (int done = 0; done < taps; done += kTapsAtOnce) {
      Number w[kTapsAtOnce];
#pragma unroll
      for (int t = 0; t < kTapsAtOnce; ++t) {
        window[kOwnPlanes - 1 + t] = sample(done + kOwnPlanes - 1 + t);
        w[t] = done + t < taps ? weights[(done + t) * size] : Number{};
      }
#pragma unroll
      for (int i = 0; i < kTapsAtOnce * kOwnPlanes; ++i) {
        const Number a = w[i / kOwnPlanes];
        const Number b = window[i / kOwnPlanes + i % kOwnPlanes];
        Number& sum = sums[i % kOwnPlanes];
        sum = {fmaf(a.real, b.real, fmaf(-a.imaginary, b.imaginary, sum.real)),
               fmaf(a.real, b.imaginary, fmaf(a.imaginary, b.real, sum.imaginary))};
      }
#pragma unroll
      for (int i = 0; i < kOwnPlanes - 1; ++i) window[i] = window[i + kTapsAtOnce];
    }
  }

  Number* spectra;
  const Number* of_mask;
  int64_t outputs;
  int taps;
  int size;
  int64_t plane;
  Divisor blocks_in_plane;
};

// A block has a warp's width of frequencies through all planes, so it can work in place.
__global__ void __launch_bounds__(32 * kMaxWarps, 2)
    AcrossKernel(const __grid_constant__ Stack stack) {
  int64_t group = blockIdx.x;
  const int64_t frequency = stack.blocks_in_plane.Split(group) * 32 + threadIdx.x % 32;
  Number* const samples =
      stack.spectra + group * (stack.outputs + stack.taps - 1) * stack.plane + frequency;
  for (int64_t done = 0; done < stack.outputs; done += blockDim.x / 32 * kOwnPlanes) {
    const int64_t first = done + threadIdx.x / 32 * kOwnPlanes;
    Number sums[kOwnPlanes] = {};
    if (first < stack.outputs)
      stack.AddUp(samples, stack.of_mask + (frequency & (stack.size - 1)), first, sums);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kOwnPlanes; ++i) {
      if (first + i < stack.outputs) samples[(first + i) * stack.plane] = sums[i];
    }
  }
}

struct Layout;

struct TransformSize {
  int numbers;
  int shared_bytes;
  // For each sample, against the others.
  double time;
  absl::Status (*correlate)(Stages<CudaContext>&, const Layout&, StencilArrays<float>, Findings*);
};

struct Layout {
  static std::optional<Layout> For(const CudaContext& cuda, const Stencil& stencil);

  const WindowAxis& across() const { return window.axes[1]; }
  int64_t groups() const { return window.axes[0].length; }
  int64_t tiles_in_plane() const { return tiling.count() / groups() / across().outputs; }
  int64_t numbers_in_plane() const { return CeilDiv(tiles_in_plane(), 2) * size->numbers; }
  // With those of the halo.
  int64_t planes() const { return groups() * (across().outputs + across().span()); }
  double samples() const {
    return 2 * static_cast<double>(planes()) * static_cast<double>(numbers_in_plane());
  }

  Window window;
  // Of the result's planes, as if the mask had only one.
  Tiling tiling;
  const TransformSize* size;
};

template <typename Fft>
absl::Status Correlate(Stages<CudaContext>& stages, const Layout& layout,
                       StencilArrays<float> arrays, Findings* findings) {
  const WindowAxis& across = layout.across();
  Number* const roots = stages.NewTable<Number>(Fft::kTableSize);
  Number* const of_mask = stages.NewTable<Number>(across.taps * Fft::kSize);
  Number* const spectra = stages.NewTable<Number>(layout.planes() * layout.numbers_in_plane());
  const auto launch = [&](Grid grid, auto kernel, const auto&... arguments) {
    return stages.Queue([&] { return Launch(stages.context(), grid, kernel, arguments...); });
  };
  // Over the result's planes and so many more.
  const auto transform = [&](int64_t more, auto kernel, auto operand) {
    const int64_t in_plane = layout.numbers_in_plane() / Fft::kSize;
    Window window = layout.tiling.window();
    window.axes[1].part.end += more;
    const Pairs pairs{layout.tiling.For(window),
                      layout.tiles_in_plane(),
                      Divisor(in_plane),
                      Divisor(in_plane * window.axes[1].part.end),
                      in_plane * (across.span() - more),
                      spectra,
                      roots};
    return launch(
        {layout.groups() * pairs.pairs_in_group.value(), Fft::kThreads, Lines<Fft>::kSharedBytes},
        kernel, pairs, operand, findings);
  };

  RETURN_IF_ERROR(launch({across.taps, Fft::kThreads, Fft::kSharedBytes}, MaskKernel<Fft>,
                         layout.tiling, static_cast<int>(layout.tiling.window().taps()),
                         arrays.mask, of_mask, roots));
  RETURN_IF_ERROR(transform(across.span(), ForwardKernel<Fft>, arrays));
  const Stack stack{spectra,
                    of_mask,
                    across.outputs,
                    static_cast<int>(across.taps),
                    Fft::kSize,
                    layout.numbers_in_plane(),
                    Divisor(layout.numbers_in_plane() / 32)};
  const auto warps =
      static_cast<unsigned>(std::min<int64_t>(CeilDiv(across.outputs, kOwnPlanes), kMaxWarps));
  RETURN_IF_ERROR(
      launch({layout.groups() * stack.blocks_in_plane.value(), 32 * warps}, AcrossKernel, stack));
  return transform(0, BackwardKernel<Fft>, arrays.output);
}

template <int kBits, typename Fft = BlockFft<float, kBits>>
constexpr TransformSize SizeOfBits(double time) {
  return {Fft::kSize, Lines<Fft>::kSharedBytes, time, Correlate<Fft>};
}
constexpr std::array kSizes = {SizeOfBits<12>(1), SizeOfBits<13>(1.06), SizeOfBits<14>(1.12)};

std::optional<Layout> Layout::For(const CudaContext& cuda, const Stencil& stencil) {
  const Window window = stencil.window();
  const auto axes = static_cast<int>(stencil.axes.sliding.size());
  // With a batch inside a tile, one member's rounding errors would reach the others.
  if (stencil.input.dtype != DType::kFloat32 || stencil.axes.channel_axis || axes < 3 ||
      window.rank != axes + 1 || window.outputs() == 0 || window.axes[1].taps > kChainLength<float>)
    return std::nullopt;
  Window flat = window;
  flat.axes[1].taps = 1;
  double extended = 1;
  for (const WindowAxis& axis : std::span(window.axes, window.rank))
    extended *= static_cast<double>(axis.outputs + axis.span());

  std::optional<Layout> best;
  const auto time = [](const Layout& layout) { return layout.samples() * layout.size->time; };
  for (const TransformSize& size : kSizes) {
    const std::optional<Tiling> tiling = Tiling::Largest(flat, 32, [&](const Tiling& tried) {
      return tried.outputs(0) == 1 && tried.outputs(1) == 1 && tried.size() <= size.numbers &&
             tried.rows() + tried.width().value() <= kMaxLines;
    });
    if (!tiling || size.shared_bytes > cuda.max_shared_bytes) continue;
    const Layout layout{window, *tiling, &size};
    if (layout.samples() <= kMaxWaste * extended && (!best || time(layout) < time(*best)))
      best = layout;
  }
  return best;
}

}  // namespace planes

std::optional<double> SamplesOfPlanes(const CudaContext& cuda, const Stencil& stencil) {
  const std::optional<planes::Layout> layout = planes::Layout::For(cuda, stencil);
  return layout ? std::optional(layout->samples()) : std::nullopt;
}

absl::Status RunPlanes(Stages<CudaContext>& stages, const Stencil& stencil,
                       const KernelArgs& args) {
  const std::optional<planes::Layout> layout = planes::Layout::For(stages.context(), stencil);
  if (!layout) return absl::InternalError("a mask does not fit its tiles");
  const DirectSums<float> sums(stencil, args);
  StencilArrays<float> arrays = sums.arrays();
  // The last tiles reach past the last window. A constant that no output has must add no error.
  const auto stays_inside = [](const WindowAxis& axis) {
    return axis.origin >= 0 && axis.origin + axis.outputs + axis.span() <= axis.length;
  };
  if (std::ranges::all_of(std::span(layout->window.axes, layout->window.rank), stays_inside))
    arrays.outside = 0;
  return by_fft::Mender(stages, stencil, sums, args).Around([&](by_fft::Findings* findings) {
    return layout->size->correlate(stages, *layout, arrays, findings);
  });
}

}  // namespace gpulane
