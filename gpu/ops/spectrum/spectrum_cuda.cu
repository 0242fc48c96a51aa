// A team of threads has each segment, in registers until its transform is in shared memory.
#include <bit>

#include "gpu/device/cuda/launch.cuh"
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/fft/block_fft.cuh"
#include "gpu/ops/spectrum/frames.h"
#include "gpu/ops/spectrum/segment_transform.h"

namespace gpulane {
namespace {

constexpr int kSpectrumThreads = 128;

// A thread's elements of a segment: lane, lane + team, ...
template <typename T>
constexpr int kOwnElements = Spectrum::kMaxTransformBytes / sizeof(Complex<T>) / kSpectrumThreads;

// Each of these transforms the elements that a team holds, and gives the result in shared memory.

// For any length, in two buffers.
template <typename T>
struct InSharedMemory {
  __host__ __device__ static int TeamFor(int length) {
    int team = 1;
    while (team * kOwnElements<T> < length) team *= 2;
    return team;
  }
  static int SharedElements(int length) {
    return kSpectrumThreads / TeamFor(length) * 2 * PaddedLine<T>::Pitch(length);
  }

  __device__ InSharedMemory(const MixedRadix<T>& of, Complex<T>* shared)
      : radix(of),
        share{static_cast<int>(threadIdx.x) % TeamFor(of.length()), TeamFor(of.length())},
        line{shared + threadIdx.x / share.step * 2 * PaddedLine<T>::Pitch(of.length())} {}

  __device__ __forceinline__ PaddedLine<T> operator()(Complex<T> (&own)[kOwnElements<T>]) const {
#pragma unroll
    for (int k = 0; k < kOwnElements<T>; ++k) {
      if (const int e = share.first + k * share.step; e < radix.length()) line[e] = own[k];
    }
    __syncthreads();
    return radix.Transform(line, {line.elements + PaddedLine<T>::Pitch(radix.length())}, share,
                           [] { __syncthreads(); });
  }

  const MixedRadix<T>& radix;
  Share share;
  PaddedLine<T> line;
};

// For 2^kBits floats, mostly in registers.
template <int kBits>
struct InRegisters {
  using Fft = BlockFft<float, kBits>;
  static constexpr int kTeams = kSpectrumThreads / Fft::kThreads;
  static constexpr int kPitch = Fft::kSharedBytes / sizeof(Complex<float>);
  static_assert(Fft::kRadix == kOwnElements<float>);

  __host__ __device__ static int TeamFor(int) { return Fft::kThreads; }
  static int SharedElements(int) { return kTeams * kPitch + Fft::kTableSize; }

  __device__ InRegisters(const MixedRadix<float>&, Complex<float>* shared)
      : line{shared + threadIdx.x / Fft::kThreads * kPitch},
        fft(line.elements, shared + kTeams * kPitch, threadIdx.x % Fft::kThreads) {
    Fft::FillTable(shared + kTeams * kPitch);
  }

  __device__ __forceinline__ PaddedLine<float> operator()(Fft::Registers& own) const {
    fft.Forward(own);
    __syncthreads();
#pragma unroll
    for (int k = 0; k < Fft::kRadix; ++k) line[fft.FrequencyOf(k)] = own[k];
    __syncthreads();
    return line;
  }

  PaddedLine<float> line;
  Fft fft;
};

// Every thread of a team gets the sum. `shared` has a place for each warp of the block.
template <typename T>
__device__ __forceinline__ Complex<T> TeamSum(Complex<T> own, int team, Complex<T>* shared) {
  for (int distance = min(team, 32) / 2; distance > 0; distance /= 2)
    own = own + Complex<T>{__shfl_xor_sync(~0U, own.real, distance),
                           __shfl_xor_sync(~0U, own.imaginary, distance)};
  if (team <= 32) return own;
  if (threadIdx.x % 32 == 0) shared[threadIdx.x / 32] = own;
  __syncthreads();
  Complex<T> sum = {};
  for (int warp = 0; warp < team / 32; ++warp)
    sum = sum + shared[threadIdx.x / team * (team / 32) + warp];
  return sum;
}

// Detrended and windowed. Without a `segment`, they are zeros.
template <typename T>
__device__ __forceinline__ void LoadSegment(const SegmentTransform<T>& s,
                                            const SegmentFinder::Segment* segment, int team,
                                            Complex<T> (&own)[kOwnElements<T>]) {
  __shared__ Complex<T> warp_sums[2][kSpectrumThreads / 32];
  const int lane = threadIdx.x % team;
  const int elements = segment != nullptr ? s.elements() : 0;
  if (segment != nullptr && s.Inside(*segment) && elements == s.full_elements()) {
    const auto reader = s.ReaderOf(*segment);
#pragma unroll
    for (int k = 0; k < kOwnElements<T>; ++k)
      own[k] = lane + k * team < elements ? reader[lane + k * team] : Complex<T>{};
  } else {
#pragma unroll
    for (int k = 0; k < kOwnElements<T>; ++k)
      own[k] = lane + k * team < elements ? s.Load(*segment, lane + k * team) : Complex<T>{};
  }
  Trend<T> trend = {};
  if (s.detrend != Detrend::kNone) {
#pragma unroll
    for (int k = 0; k < kOwnElements<T>; ++k) s.Observe(trend, own[k], lane + k * team);
    trend.level = TeamSum(trend.level, team, warp_sums[0]);
    if (s.detrend == Detrend::kLinear) trend.slope = TeamSum(trend.slope, team, warp_sums[1]);
    trend = s.Fit(trend);
  }
#pragma unroll
  for (int k = 0; k < kOwnElements<T>; ++k) {
    if (lane + k * team < elements) own[k] = s.Taper(own[k], lane + k * team, trend);
  }
}

// Each team takes `rounds` batches, so that few blocks have to fill tables.
template <typename T, typename Transform>
__global__ void __launch_bounds__(kSpectrumThreads)
    SpectrumKernel(const __grid_constant__ SegmentTransform<T> s, int rounds) {
  const Transform transform(s.radix, SharedMemory<Complex<T>>());
  const int team = Transform::TeamFor(s.radix.length());
  const int teams = kSpectrumThreads / team;
  const int lane = threadIdx.x % team;
  for (int round = 0; round < rounds; ++round) {
    const int64_t number =
        s.numbers.begin + (int64_t{blockIdx.x} * rounds + round) * teams + threadIdx.x / team;
    int count = 0;
    SegmentFinder::Segment segment = {};
    if (number < s.numbers.end) segment = s.finder.At(number, count);
    // A packed segment has one more frequency than elements.
    T sums[kOwnElements<T> + 1] = {};
    const auto for_own_frequencies = [&](auto visit) {
#pragma unroll
      for (int k = 0; k <= kOwnElements<T>; ++k) {
        if (count > 0 && lane + k * team < s.frequencies) visit(sums[k], lane + k * team);
      }
    };
    for (int done = 0; done < s.batch; ++done, segment = s.finder.After(segment)) {
      Complex<T> own[kOwnElements<T>];
      LoadSegment(s, done < count ? &segment : nullptr, team, own);
      const PaddedLine<T> transformed = transform(own);
      for_own_frequencies([&](T& sum, int f) {
        const Complex<T> z = s.Frequency(transformed, f);
        sum += s.PowerOf(z);
        if (!s.power) s.Store(number, f, z);
      });
      __syncthreads();
    }
    if (s.power) for_own_frequencies([&](T sum, int f) { s.StorePower(number, f, sum); });
  }
}

template <typename Transform, typename T>
absl::Status LaunchSpectra(const CudaContext& cuda, const SegmentTransform<T>& s) {
  constexpr int kSegmentsOfTeam = 16;
  constexpr int64_t kEnoughBlocks = 2048;
  const int length = s.radix.length();
  const int64_t loads = CeilDiv(s.numbers.size(), kSpectrumThreads / Transform::TeamFor(length));
  const int64_t rounds =
      std::clamp<int64_t>(loads / kEnoughBlocks, 1, CeilDiv(kSegmentsOfTeam, s.batch));
  const Grid grid{CeilDiv(loads, rounds), kSpectrumThreads,
                  Transform::SharedElements(length) * static_cast<int>(sizeof(Complex<T>))};
  return Launch(cuda, grid, SpectrumKernel<T, Transform>, s, static_cast<int>(rounds));
}

struct QueueOnCuda {
  template <typename T>
  absl::Status operator()(Stages<CudaContext>& stages, const SegmentTransform<T>& s) const {
    return stages.Queue([&] {
      const CudaContext& cuda = stages.context();
      if constexpr (std::is_same_v<T, float>) {
        if (s.radix.length() == 512) return LaunchSpectra<InRegisters<9>>(cuda, s);
        if (s.radix.length() == 1024) return LaunchSpectra<InRegisters<10>>(cuda, s);
        if (s.radix.length() == 2048) return LaunchSpectra<InRegisters<11>>(cuda, s);
      }
      return LaunchSpectra<InSharedMemory<T>>(cuda, s);
    });
  }
};

}  // namespace

absl::StatusOr<Method> Spectrum::Choose(const CudaContext& cuda, Operands operands) const {
  return MethodOfSpectrum(cuda, *this, operands, QueueOnCuda());
}

absl::Status Spectrum::Run(const CudaContext& cuda, const KernelArgs& args) const {
  Stages stages(cuda, args);
  return RunSpectrum(*this, stages, args, QueueOnCuda());
}

absl::Status Frames::Run(const CudaContext& cuda, const KernelArgs& args) const {
  return CopyFrames(cuda, *this, args);
}

}  // namespace gpulane
