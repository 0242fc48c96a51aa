#include <algorithm>
#include <cstdlib>

#include "gpu/device/cpu/workers.h"
#include "gpu/ops/resample/polyphase.h"

namespace gpulane {
namespace {

// A task has the outputs of about so many samples of one channel.
constexpr int64_t kSamplesInTask = 8192;
// And no more products than this, so that a cancellation is seen soon.
constexpr int64_t kProductsInTask = 1 << 28;

// Whole vectors are read past the end of the taps and of the samples.
constexpr int64_t kSlackBytes = sizeof(Vector<uint8_t>);

template <typename T>
T Dot(const T* taps, const T* samples, int count) {
  constexpr int kBlock = Polyphase::kChainLength * kLanes<T>;
  constexpr T kLaneNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
  const int whole = count / kLanes<T> * kLanes<T>;
  const Vector<T> last = LoadVector(taps + whole) * LoadVector(samples + whole);
  Vector<T> sums = LoadVector(kLaneNumbers) < static_cast<T>(count - whole) ? last : 0;
  double total = 0;
  for (int i = 0;; sums = Vector<T>{}) {
    for (const int end = std::min(i + kBlock, whole); i < end; i += kLanes<T>)
      sums += LoadVector(taps + i) * LoadVector(samples + i);
    total += SumOfLanes<T>(sums);
    if (i == whole) return static_cast<T>(total);
  }
}

class Resampler {
 public:
  Resampler(const CpuContext& cpu, const Polyphase& p, Part part, int size)
      : p_(p),
        part_(part),
        in_task_(std::clamp<int64_t>(
            std::min(kSamplesInTask * p.up.value() / p.down, kProductsInTask / p.depth), 1,
            kSamplesInTask)),
        pieces_(CeilDiv(part.rows.size(), in_task_)),
        // Those from there on have no taps.
        phases_(p.depth > 1 ? p.up.value() : p.long_phases),
        table_bytes_(RoundUp(phases_ * p.depth * size + kSlackBytes, 256)),
        workers_(cpu, part.groups.size() * pieces_ * p.channels,
                 (kSamplesInTask + p.depth + 1) * size + kSlackBytes) {}

  int64_t scratch_bytes() const { return table_bytes_ + workers_.scratch_bytes(); }

  template <typename T>
  absl::Status Run(const KernelArgs& args) const {
    // Each phase's taps in a row, in the order of their samples and ending at the row's end.
    T* const table = static_cast<T*>(args.scratch);
    const T* const taps = args.operands[1].as<const T>();
    for (int64_t phase = 0; phase < phases_; ++phase) {
      T* place = table + (phase + 1) * p_.depth;
      for (int64_t tap = phase; tap < args.operands[1].spec.count(); tap += p_.up.value())
        *--place = taps[tap];
    }
    return workers_.Run(static_cast<char*>(args.scratch) + table_bytes_, args.meter,
                        [&](int64_t task, void* memory) {
                          RunTask(task, table, args.operands[0].as<const T>(),
                                  static_cast<T*>(memory), args.results[0].as<T>());
                        });
  }

 private:
  template <typename T>
  void RunTask(int64_t task, const T* table, const T* input, T* samples, T* output) const {
    const Polyphase p = p_;
    const int64_t channel = task % p.channels;
    const int64_t begin = part_.rows.begin + task / p.channels % pieces_ * in_task_;
    const int64_t end = std::min(begin + in_task_, part_.rows.end);
    const int64_t group = part_.groups.begin + task / p.channels / pieces_;
    const Range read{p.OutputAt(begin).newest - p.depth + 1, p.OutputAt(end - 1).newest + 1};
    const T* const line = input + group * p.length * p.channels + channel;
    if (p.channels == 1 && read.begin >= 0 && read.end <= p.length) {
      std::copy_n(line + read.begin, read.size(), samples);
    } else {
      for (int64_t i = 0; i < read.size(); ++i)
        samples[i] = p.Sample(line, channel, read.begin + i);
    }

    const int64_t up = p.up.value();
    const auto [whole_steps, rest] = std::div(p.down, up);
    int64_t phase = p.OutputAt(begin).phase;
    const T* window_end = samples + p.depth;
    for (int64_t i = begin; i < end; ++i) {
      const int taps = p.TapsOf(phase);
      output[(group * p.outputs + i) * p.channels + channel] =
          taps == 0 ? 0 : Dot(table + (phase + 1) * p.depth - taps, window_end - taps, taps);
      phase += rest;
      window_end += whole_steps + (phase >= up ? 1 : 0);
      if (phase >= up) phase -= up;
    }
  }

  const Polyphase p_;
  const Part part_;
  const int64_t in_task_;
  const int64_t pieces_;
  const int64_t phases_;
  const int64_t table_bytes_;
  const Workers workers_;
};

}  // namespace

absl::StatusOr<Method> Resample::Choose(const CpuContext& cpu, Operands operands) const {
  const Polyphase p = Polyphase::Of(*this, operands);
  const Resampler whole(cpu, p, {{0, p.groups}, {0, p.outputs}}, SizeOf(operands[1].spec.dtype));
  return Method{"polyphase", p.cost(), whole.scratch_bytes()};
}

absl::Status Resample::Run(const CpuContext& cpu, const KernelArgs& args) const {
  const Operand operands[] = {args.operands[0], args.operands[1]};
  const DType real = operands[1].spec.dtype;
  const Resampler resampler(cpu, Polyphase::Of(*this, operands), args.part, SizeOf(real));
  return real == DType::kFloat32 ? resampler.Run<float>(args) : resampler.Run<double>(args);
}

}  // namespace gpulane
