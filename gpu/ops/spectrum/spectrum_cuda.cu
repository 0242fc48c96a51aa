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

// A thread has up to so many elements of a segment: lane, lane + team, ...
template <typename T>
constexpr int kMostOwn = Spectrum::kMaxTransformBytes / sizeof(Complex<T>) / kSpectrumThreads;

// A team for up to so many elements of floats is so small that its loads and stores would fill few
// sectors. So its threads take half as many elements, and more blocks fit a multiprocessor too.
constexpr int kShortTransform = 128;

// Each of these transforms the elements that a team holds, and gives the result in shared memory.

// For any length, in two buffers.
template <typename T, int kElements>
struct InSharedMemory {
  static constexpr int kOwn = kElements;

  __host__ __device__ static int TeamFor(int length) {
    int team = 1;
    while (team * kOwn < length) team *= 2;
    return team;
  }
  static int SharedElements(int length) {
    return kSpectrumThreads / TeamFor(length) * 2 * PaddedLine<T>::Pitch(length);
  }

  __device__ InSharedMemory(const MixedRadix<T>& of, Complex<T>* shared)
      : radix(of),
        share{static_cast<int>(threadIdx.x) % TeamFor(length()), TeamFor(length())},
        line{shared + threadIdx.x / team() * 2 * PaddedLine<T>::Pitch(length())} {}

  __device__ int length() const { return radix.length(); }
  __device__ int team() const { return share.step; }
  __device__ int Element(int k) const { return share.first + k * team(); }
  __device__ void Await() const { team() > kWarp ? __syncthreads() : __syncwarp(); }

  __device__ __forceinline__ PaddedLine<T> operator()(Complex<T> (&own)[kOwn]) const {
#pragma unroll
    for (int k = 0; k < kOwn; ++k) {
      if (Element(k) < length()) line[Element(k)] = own[k];
    }
    Await();
    return radix.Transform(line, {line.elements + PaddedLine<T>::Pitch(length())}, share,
                           [&] { Await(); });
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
  static constexpr int kOwn = Fft::kRadix;

  static int TeamFor(int) { return Fft::kThreads; }
  static int SharedElements(int) { return kTeams * kPitch + Fft::kTableSize; }

  __device__ InRegisters(const MixedRadix<float>&, Complex<float>* shared)
      : line{shared + threadIdx.x / Fft::kThreads * kPitch},
        fft(line.elements, shared + kTeams * kPitch, threadIdx.x % Fft::kThreads) {
    Fft::FillTable(shared + kTeams * kPitch);
  }

  __device__ static int length() { return Fft::kSize; }
  __device__ static int team() { return Fft::kThreads; }
  __device__ static int Element(int k) { return threadIdx.x % Fft::kThreads + k * team(); }
  __device__ void Await() const { fft.Await(); }

  __device__ __forceinline__ PaddedLine<float> operator()(Fft::Registers& own) const {
    fft.Forward(own);
    Await();
    // The steps are whole runs between the gaps.
    const PaddedLine<float> from_first{&line[fft.FirstFrequency()]};
#pragma unroll
    for (int k = 0; k < Fft::kRadix; ++k) from_first[Fft::FrequencyStep(k)] = own[k];
    Await();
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

// Without a `segment`, they are zeros.
template <typename T, typename Transform>
__device__ __forceinline__ void LoadSegment(const SegmentTransform<T>& s,
                                            const Transform& transform,
                                            const SegmentFinder::Segment* segment,
                                            Complex<T> (&own)[Transform::kOwn]) {
  const auto load = [&](int elements, auto element) {
#pragma unroll
    for (int k = 0; k < Transform::kOwn; ++k)
      own[k] = transform.Element(k) < elements ? element(transform.Element(k)) : Complex<T>{};
  };
  if (segment == nullptr || !s.Inside(*segment) || s.elements() != s.full_elements())
    return load(segment != nullptr ? s.elements() : 0, [&](int e) { return s.Load(*segment, e); });
  const auto reader = s.ReaderOf(*segment);
  if (reader.step != 2 || reader.second != 1 || s.elements() != transform.length() ||
      reinterpret_cast<uintptr_t>(reader.first) % sizeof(Complex<T>) != 0)
    return load(s.elements(), [&](int e) { return reader[e]; });
  load(transform.length(),
       [&](int e) { return reinterpret_cast<const Complex<T>*>(reader.first)[e]; });
}

template <Detrend kDetrend, typename T, typename Transform>
__device__ __forceinline__ void TaperSegment(const SegmentTransform<T>& s,
                                             const Transform& transform,
                                             Complex<T> (&own)[Transform::kOwn]) {
  Trend<T> trend = {};
  if constexpr (kDetrend != Detrend::kNone) {
    __shared__ Complex<T> warp_sums[2][kSpectrumThreads / 32];
#pragma unroll
    for (int k = 0; k < Transform::kOwn; ++k)
      s.Observe(kDetrend, trend, own[k], transform.Element(k));
    trend.level = TeamSum(trend.level, transform.team(), warp_sums[0]);
    if (kDetrend == Detrend::kLinear)
      trend.slope = TeamSum(trend.slope, transform.team(), warp_sums[1]);
    trend = s.Fit(trend);
  }
  const auto taper = [&](int elements) {
#pragma unroll
    for (int k = 0; k < Transform::kOwn; ++k) {
      if (const int e = transform.Element(k); e < elements)
        own[k] = s.Taper(kDetrend, own[k], e, trend);
    }
  };
  // Where the length is a constant, the usual case then tests nothing.
  s.elements() == transform.length() ? taper(transform.length()) : taper(s.elements());
}

// Calls visit(slot, frequency, its value) for those of this thread. Slots go up to kOwn,
// because a packed segment has one more frequency than elements.
template <typename T, typename Transform, typename Line, typename Visitor>
__device__ __forceinline__ void ForOwnFrequencies(const SegmentTransform<T>& s,
                                                  const Transform& transform, Line transformed,
                                                  Visitor visit) {
  if (!s.packed) {
#pragma unroll
    for (int k = 0; k < Transform::kOwn; ++k) {
      if (const int f = transform.Element(k); f < s.frequencies) visit(k, f, transformed[f]);
    }
    return;
  }
  const int length = transform.length();
#pragma unroll
  for (int k = 0; k < Transform::kOwn / 2; ++k) {
    const int f = transform.Element(k);
    if (2 * f >= length) continue;
    const auto [own, opposite] = s.Frequencies(transformed, length, f);
    visit(2 * k, f, own);
    visit(2 * k + 1, length - f, opposite);
  }
  if (length % 2 == 0 && transform.Element(0) == 0)
    visit(Transform::kOwn, length / 2, transformed[length / 2].Conjugate());
}

// A transform for where only the frequencies are wanted.
template <typename T>
struct Zeros {
  __device__ Complex<T> operator[](int) const { return {}; }
};

// Each team takes `rounds` batches, so that few blocks have to fill tables.
template <typename T, typename Transform>
__global__ void __launch_bounds__(kSpectrumThreads, Transform::kOwn < kMostOwn<T> ? 6 : 4)
    SpectrumKernel(const __grid_constant__ SegmentTransform<T> s, int rounds) {
  const Transform transform(s.radix, SharedMemory<Complex<T>>());
  const int teams = kSpectrumThreads / transform.team();
  for (int round = 0; round < rounds; ++round) {
    const int64_t number = s.numbers.begin + (int64_t{blockIdx.x} * rounds + round) * teams +
                           threadIdx.x / transform.team();
    int count = 0;
    SegmentFinder::Segment segment = {};
    if (number < s.numbers.end) segment = s.finder.At(number, count);
    T sums[Transform::kOwn + 1] = {};
    for (int done = 0; done < s.batch; ++done, segment = s.finder.After(segment)) {
      Complex<T> own[Transform::kOwn];
      LoadSegment(s, transform, done < count ? &segment : nullptr, own);
      switch (s.detrend) {
        case Detrend::kNone: TaperSegment<Detrend::kNone>(s, transform, own); break;
        case Detrend::kConstant: TaperSegment<Detrend::kConstant>(s, transform, own); break;
        case Detrend::kLinear: TaperSegment<Detrend::kLinear>(s, transform, own); break;
      }
      const PaddedLine<T> transformed = transform(own);
      if (s.power) {
        ForOwnFrequencies(s, transform, transformed,
                          [&](int slot, int, Complex<T> z) { sums[slot] += s.PowerOf(z); });
      } else if (count > 0) {
        ForOwnFrequencies(s, transform, transformed,
                          [&](int, int f, Complex<T> z) { s.Store(number, f, z); });
      }
      transform.Await();
    }
    if (!s.power || count == 0) continue;
    ForOwnFrequencies(s, transform, Zeros<T>(),
                      [&](int slot, int f, Complex<T>) { s.StorePower(number, f, sums[slot]); });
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
        if (s.radix.length() <= kShortTransform)
          return LaunchSpectra<InSharedMemory<T, kMostOwn<T> / 2>>(cuda, s);
        if (s.radix.length() == 512) return LaunchSpectra<InRegisters<9>>(cuda, s);
        if (s.radix.length() == 1024) return LaunchSpectra<InRegisters<10>>(cuda, s);
        if (s.radix.length() == 2048) return LaunchSpectra<InRegisters<11>>(cuda, s);
      }
      return LaunchSpectra<InSharedMemory<T, kMostOwn<T>>>(cuda, s);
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
