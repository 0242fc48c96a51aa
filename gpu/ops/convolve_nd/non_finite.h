// A NaN or an infinity would spread over all of a transform. So it goes in as 0, and is noted. If
// there was any, each leaves a mark, a maximum filter carries the marks to the outputs whose
// windows hold them, and those are repaired.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "gpu/ops/convolve_nd/padded.h"
#include "gpu/ops/rank/rank_filter.h"

namespace gpulane::by_fft {

template <typename T>
GPULANE_HOST_DEVICE bool IsFinite(T value) {
  if constexpr (kIsComplex<T>) {
    return std::isfinite(value.real) && std::isfinite(value.imaginary);
  } else {
    return std::isfinite(value);
  }
}

// Several threads may raise one at once.
GPULANE_HOST_DEVICE void Raise(int& flag) {
#ifdef __CUDA_ARCH__
  if (flag == 0) atomicOr(&flag, 1);
#else
  if (__atomic_load_n(&flag, __ATOMIC_RELAXED) == 0) __atomic_store_n(&flag, 1, __ATOMIC_RELAXED);
#endif
}

// A member is not 0 if there was any such element.
struct Findings {
  // What a transform takes for a sample.
  template <typename T>
  GPULANE_HOST_DEVICE T Entering(T sample) {
    if (IsFinite(sample)) return sample;
    Raise(in_input);
    return {};
  }

  // An output that needs its sum by the definition is left as an infinity.
  template <typename T>
  GPULANE_HOST_DEVICE T Leaving(T value) {
    return IsFinite(value) ? value : NeedingSum<T>();
  }
  template <typename T>
  GPULANE_HOST_DEVICE T NeedingSum() {
    Raise(needing_sums);
    return Convert<T>(std::numeric_limits<RealOf<T>>::infinity());
  }

  int in_input;
  int needing_sums;
};

// In the order of which wins.
enum class Mark : uint8_t { kClean, kNeedsSum, kNan };

struct MarkSample {
  template <typename T>
  GPULANE_HOST_DEVICE void operator()(int64_t index, T sample) const {
    const bool spreads = IsNan(sample) && !skip_zeros;
    marks[index] = IsFinite(sample) ? Mark::kClean : spreads ? Mark::kNan : Mark::kNeedsSum;
  }

  bool skip_zeros;
  Mark* marks;
};

struct ObeyMark {
  template <typename T>
  GPULANE_HOST_DEVICE void operator()(T& output, int64_t index) const {
    if (marks[index] == Mark::kNeedsSum) output = findings->NeedingSum<T>();
    if (marks[index] == Mark::kNan)
      output = output * Convert<T>(std::numeric_limits<RealOf<T>>::quiet_NaN());
  }

  const Mark* marks;
  Findings* findings;
};

template <typename T>
struct Repair {
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    T& output = sums.arrays().output[first + index];
    if (IsNan(output) || IsFinite(output)) return;
    output = sums.At(first + index);
    Raise(findings->needing_sums);
  }

  DirectSums<T> sums;
  int64_t first;
  Findings* findings;
};

template <typename Context, typename T>
class Mender {
 public:
  Mender(Stages<Context>& stages, const Stencil& stencil, const DirectSums<T>& sums,
         const KernelArgs& args)
      : stages_(stages),
        args_(args),
        stencil_(stencil),
        sums_(sums),
        window_(sums.window()),
        findings_(stages.template NewTable<Findings>(1)) {}

  // correlate(findings) gives a Status. It queues all outputs, by Entering() and Leaving().
  template <typename Correlate>
  absl::Status Around(Correlate correlate) {
    RETURN_IF_ERROR(
        stages_.Queue([&] { return Clear(stages_.context(), &findings_->in_input, 2); }));
    RETURN_IF_ERROR(stages_.Briefly([&] { return correlate(findings_); }));
    ASSIGN_OR_RETURN(Findings found, Read());
    if (found.in_input != 0) {
      RETURN_IF_ERROR(MarkOutputs());
      ASSIGN_OR_RETURN(found, Read());
    }
    return stages_.running() && found.needing_sums != 0 ? RepairAll() : absl::OkStatus();
  }

 private:
  // While it only measures, everything is found.
  absl::StatusOr<Findings> Read() {
    Findings found = {1, 1};
    RETURN_IF_ERROR(stages_.Queue(
        [&] { return ReadBack(stages_.context(), findings_, std::span(&found, 1)); }));
    return found;
  }

  absl::Status MarkOutputs() {
    const View marks = stages_.NewArray({DType::kUint8, Padding(window_).shape(window_.rank)});
    const View spread = stages_.NewArray(marks.spec);
    // Each position gets the greatest mark in the window that begins there.
    RankFilter filter{.kind = RankFilter::Kind::kMax, .boundary = Boundary::kZero};
    for (int a = 0; a < window_.rank; ++a) {
      if (window_.axes[a].source < 0) continue;
      filter.axes.push_back(a);
      filter.sizes.push_back(window_.axes[a].taps);
      filter.origins.push_back(-(window_.axes[a].taps / 2));
    }
    RETURN_IF_ERROR(
        EachSample(stages_, sums_, MarkSample{sums_.arrays().skip_zeros, marks.as<Mark>()}));
    RETURN_IF_ERROR(stages_.Do(filter, {marks}, {spread}));
    return EachOutput(stages_, sums_, ObeyMark{spread.as<Mark>(), findings_});
  }

  // In slices, each of which counts against the job's work in full if it had anything to repair.
  absl::Status RepairAll() {
    constexpr int64_t kProductsInSlice = 1 << 28;
    constexpr int64_t kLeastSlice = std::is_same_v<Context, CpuContext> ? 1 << 12 : 1 << 16;
    const int64_t slice = std::max(kProductsInSlice / window_.taps(), kLeastSlice);
    const double work_of_output =
        stencil_.WorkOfDirectSums() / static_cast<double>(window_.outputs());
    for (int64_t first = 0; first < window_.outputs(); first += slice) {
      const int64_t count = std::min(slice, window_.outputs() - first);
      RETURN_IF_ERROR(Clear(stages_.context(), &findings_->needing_sums));
      RETURN_IF_ERROR(stages_.Each(count, Repair<T>{sums_, first, findings_}));
      ASSIGN_OR_RETURN(const Findings found, Read());
      RETURN_IF_ERROR(
          args_.Proceed(found.needing_sums * static_cast<double>(count) * work_of_output));
    }
    return absl::OkStatus();
  }

  Stages<Context>& stages_;
  const KernelArgs& args_;
  const Stencil& stencil_;
  const DirectSums<T>& sums_;
  const Window& window_;
  Findings* const findings_;
};

}  // namespace gpulane::by_fft
