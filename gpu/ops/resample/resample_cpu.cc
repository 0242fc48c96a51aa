#include <algorithm>

#include "gpu/device/cpu/workers.h"
#include "gpu/ops/resample/polyphase.h"

namespace gpulane {
namespace {

// A task has the outputs of about so many samples of one channel.
constexpr int64_t kSamplesInTask = 8192;

template <typename T>
T Dot(const T* a, const T* b, int count) {
  constexpr int kBlock = Polyphase::kChainLength * kLanes<T>;
  const int in_vectors = count / kLanes<T> * kLanes<T>;
  double total = 0;
  for (int first = 0; first < in_vectors; first += kBlock) {
    Vector<T> sums = {};
    for (int i = first; i < std::min(first + kBlock, in_vectors); i += kLanes<T>)
      sums += LoadVector(a + i) * LoadVector(b + i);
    T sum = 0;
#pragma GCC unroll 4
    for (int lane = 0; lane < kLanes<T>; lane += 2) sum += sums[lane] + sums[lane + 1];
    total += sum;
  }
  T rest = 0;
  for (int i = in_vectors; i < count; ++i) rest += a[i] * b[i];
  return static_cast<T>(total + rest);
}

class Resampler {
 public:
  Resampler(const CpuContext& cpu, const Polyphase& p, Part part, int size)
      : p_(p),
        part_(part),
        in_task_(std::clamp<int64_t>(kSamplesInTask * p.up.value() / p.down, 1, kSamplesInTask)),
        pieces_(CeilDiv(part.rows.size(), in_task_)),
        // Those from there on have no taps.
        phases_(p.depth > 1 ? p.up.value() : p.long_phases),
        table_bytes_(RoundUp(phases_ * p.depth * size, 256)),
        workers_(cpu, part.groups.size() * pieces_ * p.channels,
                 (kSamplesInTask + p.depth + 1) * size) {}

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
    for (int64_t i = 0; i < read.size(); ++i) samples[i] = p.Sample(line, channel, read.begin + i);
    for (int64_t i = begin; i < end; ++i) {
      const auto [newest, phase, taps] = p.OutputAt(i);
      output[(group * p.outputs + i) * p.channels + channel] =
          taps == 0 ? 0
                    : Dot(table + (phase + int64_t{1}) * p.depth - taps,
                          samples + (newest + 1 - taps - read.begin), taps);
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
