#include <atomic>
#include <vector>

#include "gpu/device/cpu/each_index.h"
#include "gpu/ops/histogram/bins.h"

namespace gpulane {
namespace {

// A thread counts into bins of its own, unless clearing those would outweigh the counting.
template <typename T, typename Edge>
absl::Status Tally(const CpuContext& cpu, const Binning<T, Edge>& binning, int64_t elements,
                   int64_t* counts) {
  const Bins<Edge> bins = binning.bins();
  const auto add = [&](int bin, int64_t count) {
    if (bin < binning.count && count > 0)
      std::atomic_ref(counts[bin]).fetch_add(count, std::memory_order_relaxed);
  };
  const auto tally = [&](int64_t index, int64_t end) {
    if (binning.count > end - index) {
      for (; index < end; ++index) add(bins.Of(binning.At(index)), 1);
      return;
    }
    std::vector<int64_t> own(binning.count + 1);
    for (; index < end; ++index) ++own[bins.Of(binning.At(index))];
    for (int bin = 0; bin < binning.count; ++bin) add(bin, own[bin]);
  };
  cpu.ForEach({0, elements}, tally);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Method> EvenEdges::Choose(const CpuContext&, Operands) const {
  return Method{"edges", Cost::Passes(1)};
}

absl::Status EvenEdges::Run(const CpuContext& cpu, const KernelArgs& args) const {
  return RunOn(cpu, *this, args);
}

absl::StatusOr<Method> Histogram::Choose(const CpuContext&, Operands operands) const {
  return MethodOfHistogram(operands);
}

absl::Status Histogram::Run(const CpuContext& cpu, const KernelArgs& args) const {
  return RunOn(cpu, *this, args, [&](const auto& binning, int64_t elements, int64_t* counts) {
    return Tally(cpu, binning, elements, counts);
  });
}

}  // namespace gpulane
