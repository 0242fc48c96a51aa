// Resampling straight from global memory.
#include <cub/block/block_reduce.cuh>

#include "gpu/ops/resample/cuda/kernels.cuh"
#include "gpu/ops/resample/cuda/products.cuh"

namespace gpulane {
namespace {

constexpr int kChannelsOfThread = 4;

// Fewer outputs than this take as long as so many.
constexpr int64_t kBusyThreads = 1 << 17;
// If they have at least so many taps, each of those few gets a block.
constexpr int kLeastSharedTaps = 1024;
constexpr int kSharingThreads = 256;

// A thread has one output of kWidth channels, which share each tap.
// They lie so far apart that neighbouring threads have neighbouring channels.
template <typename T, int kWidth>
struct ResampleRow {
  __device__ void operator()(int64_t index) const {
    double totals[kWidth] = {};
    Sum(index, 0, 1, totals);
    Store(index, totals);
  }

  // Over the taps `begin`, `begin` + `step` and so on.
  __device__ __forceinline__ void Sum(int64_t index, int begin, int step,
                                      double (&totals)[kWidth]) const {
    int64_t group = first + index;
    const int64_t slot = slots.Split(group);
    const auto [newest, phase, taps] = p.OutputAt(outputs.Split(group));
    const T* const start = arrays.input + group * p.length * p.channels;
    const auto add = [&, phase = phase](int from, int to, auto sample) {
      const int chain = Polyphase::kChainLength * step;
      for (int done = from + begin; done < to; done += chain) {
        T sums[kWidth] = {};
        for (int t = done; t < min(done + chain, to); t += step) {
          const T tap = arrays.taps[phase + t * p.up.value()];
#pragma unroll
          for (int k = 0; k < kWidth; ++k)
            sums[k] = fma(tap, sample(t, ChannelOf(slot, k)), sums[k]);
        }
#pragma unroll
        for (int k = 0; k < kWidth; ++k) totals[k] += sums[k];
      }
    };
    // In a short signal most outputs reach past an end, but only with some of their taps.
    const int64_t last = newest;
    const int inside = std::clamp<int64_t>(last - p.length + 1, 0, taps);
    const int before = std::clamp<int64_t>(last + 1, inside, taps);
    add(inside, before,
        [&](int t, int64_t channel) { return start[(last - t) * p.channels + channel]; });
    if (p.HasZerosOutside()) return;
#pragma unroll 1
    for (const bool past_end : {true, false}) {
      add(past_end ? 0 : before, past_end ? inside : taps,
          [&](int t, int64_t channel) { return p.Sample(start + channel, channel, last - t); });
    }
  }

  __device__ void Store(int64_t index, const double (&totals)[kWidth]) const {
    int64_t row = first + index;
    const int64_t slot = slots.Split(row);
#pragma unroll
    for (int k = 0; k < kWidth; ++k) {
      const int64_t channel = slot + k * slots.value();
      if (channel < p.channels)
        arrays.output[row * p.channels + channel] = static_cast<T>(totals[k]);
    }
  }

  // Past the last, it computes that one again.
  __device__ int64_t ChannelOf(int64_t slot, int k) const {
    return min(slot + k * slots.value(), p.channels - 1);
  }

  Polyphase p;
  // The threads of one output.
  Divisor slots;
  Divisor outputs;
  int64_t first;
  ResampledArrays<T> arrays;
};

template <typename T>
__global__ void __launch_bounds__(kSharingThreads)
    SharedSumKernel(const __grid_constant__ ResampleRow<T, 1> row) {
  using BlockReduce = cub::BlockReduce<double, kSharingThreads>;
  __shared__ BlockReduce::TempStorage storage;
  double total[1] = {};
  row.Sum(blockIdx.x, threadIdx.x, kSharingThreads, total);
  total[0] = BlockReduce(storage).Sum(total[0]);
  if (threadIdx.x == 0) row.Store(blockIdx.x, total);
}

bool SharesSums(const Polyphase& p) {
  return p.depth >= kLeastSharedTaps && p.groups * p.outputs * p.channels < kBusyThreads;
}

// A thread has a run of outputs of one channel, and its neighbours have the next channels.
template <typename T>
struct ResampleRun {
  __device__ void operator()(int64_t index) const {
    const int64_t channel = channels.Split(index);
    const int64_t in_cycle = cycle.Split(index);
    const int64_t first =
        part.rows.begin + in_group.Split(index) * kRunOutputs * cycle.value() + in_cycle;
    const int64_t group = part.groups.begin + index;
    const Polyphase::Output at = p.OutputAt(first);
    const T* const line = arrays.input + group * p.length * p.channels + channel;
    double totals[kRunOutputs] = {};
    const auto add = [&]<typename Samples>(Samples samples) {
      Products<T, Samples>{arrays.taps + at.phase, static_cast<int>(p.up.value()), at.taps, samples,
                           advance}
          .Add(totals);
    };
    if (at.newest - at.taps >= -1 && at.newest + (kRunOutputs - 1) * advance < p.length) {
      add([&, newest = line + at.newest * p.channels](int i) { return newest[i * p.channels]; });
    } else {
      add([&](int i) { return p.Sample(line, channel, at.newest + i); });
    }
#pragma unroll
    for (int k = 0; k < kRunOutputs; ++k) {
      if (const int64_t row = first + k * cycle.value(); row < part.rows.end)
        arrays.output[(group * p.outputs + row) * p.channels + channel] = static_cast<T>(totals[k]);
    }
  }

  Polyphase p;
  Part part;
  Divisor channels;
  Divisor cycle;
  // The runs of one phase.
  Divisor in_group;
  int advance;
  ResampledArrays<T> arrays;
};

// The outputs that a thread of each phase has together, if threads take runs.
std::optional<int64_t> OutputsOfRuns(const Polyphase& p) {
  const Cycle cycle(p);
  const int64_t outputs = kRunOutputs * cycle.outputs;
  const bool pays = cycle.suits_runs && p.channels > kMaxTiledChannels && outputs <= p.outputs &&
                    p.groups * p.outputs * p.channels >= kBusyThreads;
  return pays ? std::optional(outputs) : std::nullopt;
}

template <typename T>
absl::Status RunUntiled(const CudaContext& cuda, const Polyphase& p, const KernelArgs& args) {
  const ResampledArrays<T> arrays(args);
  const Part part = args.part;
  if (const std::optional<int64_t> outputs = OutputsOfRuns(p)) {
    const Cycle cycle(p);
    const Divisor in_group(CeilDiv(part.rows.size(), *outputs));
    return ForEachIndex(cuda, part.groups.size() * in_group.value() * cycle.outputs * p.channels,
                        ResampleRun<T>{p, part, Divisor(p.channels), Divisor(cycle.outputs),
                                       in_group, static_cast<int>(cycle.samples), arrays});
  }
  const bool wide = p.channels > kMaxTiledChannels && !SharesSums(p);
  const Divisor slots(CeilDiv(p.channels, wide ? kChannelsOfThread : 1));
  const Range threads = part.Flat(p.outputs, slots.value());
  const auto rows = [&](auto width) {
    return ResampleRow<T, width.value>{p, slots, Divisor(p.outputs), threads.begin, arrays};
  };
  if (wide)
    return ForEachIndex(cuda, threads.size(),
                        rows(std::integral_constant<int, kChannelsOfThread>()));
  const auto single = rows(std::integral_constant<int, 1>());
  return SharesSums(p) ? Launch(cuda, {threads.size(), kSharingThreads}, SharedSumKernel<T>, single)
                       : ForEachIndex(cuda, threads.size(), single);
}

}  // namespace

Method OfferResampleUntiled(const Polyphase& p) {
  return {.algorithm = "basic",
          .cost = p.cost(kBusyThreads / (SharesSums(p) ? kSharingThreads : 1)),
          .granule = OutputsOfRuns(p).value_or(1)};
}

absl::Status RunResampleUntiled(const CudaContext& cuda, const Polyphase& p,
                                const KernelArgs& args) {
  const bool single = args.operands[1].spec.dtype == DType::kFloat32;
  return (single ? RunUntiled<float> : RunUntiled<double>)(cuda, p, args);
}

}  // namespace gpulane
