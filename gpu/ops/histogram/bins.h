// What the two devices share of a histogram. `Context` is a device's, and has a ForEachIndex() and
// a Clear().
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/status_macros.h"
#include "gpu/array/convert.h"
#include "gpu/array/rounded_product.h"
#include "gpu/ops/histogram/histogram.h"

namespace gpulane {

// As numpy.linspace in Real, and then rounded to Edge.
template <typename Real, typename Edge>
struct EdgeMaker {
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    edges[index] = At(index);
    if (!std::isfinite(At(index)) || (index > 0 && At(index - 1) >= At(index))) *failed = 1;
  }

  GPULANE_HOST_DEVICE Edge At(int64_t index) const {
    const Real margin = !unit && *low == *high ? Real{0.5} : 0;
    const Real first = unit ? 0 : *low - margin;
    const Real last = unit ? 1 : *high + margin;
    const Real step = (last - first) / static_cast<Real>(bins);
    return static_cast<Edge>(
        index == bins ? last : RoundedProduct(static_cast<Real>(index), step) + first);
  }

  const Real* low;
  const Real* high;
  // The ends are 0 and 1, and not those.
  bool unit;
  int64_t bins;
  Edge* edges;
  int32_t* failed;
};

template <typename Context>
absl::Status RunOn(const Context& context, const EvenEdges& op, const KernelArgs& args) {
  auto* failed = args.results[1].as<int32_t>();
  RETURN_IF_ERROR(Clear(context, failed));
  const bool empty = args.operands.size() > 2 && args.operands[2].spec.count() == 0;
  const auto run = [&]<typename Real, typename Edge>(Real, Edge) {
    return ForEachIndex(
        context, op.bins + 1,
        EdgeMaker<Real, Edge>{args.operands[0].as<Real>(), args.operands[1].as<Real>(), empty,
                              op.bins, args.results[0].as<Edge>(), failed});
  };
  if (op.dtype == DType::kFloat64) return run(double{}, double{});
  return args.operands[0].spec.dtype == DType::kFloat32 && !empty ? run(float{}, float{})
                                                                  : run(double{}, float{});
}

// Finds bins by comparing with the edges, so that it is exact whatever they are.
template <typename Edge>
class Bins {
 public:
  GPULANE_HOST_DEVICE Bins(const Edge* edges, int count)
      : edges_(edges),
        count_(count),
        low_(edges[0]),
        high_(edges[count]),
        scale_(static_cast<float>(count) / static_cast<float>(Distance(high_))) {}

  // Where a value would lie if the bins were equal and 1 wide. It never falls as the value rises,
  // except that an integer below the first edge comes after the last.
  GPULANE_HOST_DEVICE float PositionOf(Edge value) const {
    return RoundedProduct(static_cast<float>(Distance(value)), scale_);
  }

  // Or the number of bins, if it is in none.
  GPULANE_HOST_DEVICE int Of(Edge value) const {
    // Among equal bins this is nearly always right. It is 0 for a NaN.
    const float guess = std::fmax(PositionOf(value), 0.0F);
    const int bin =
        std::min(static_cast<int>(std::fmin(guess, static_cast<float>(kMaxBins))), count_ - 1);
    const Edge lower = edges_[bin];
    const Edge upper = edges_[bin + 1];
    if (lower <= value && value < upper) [[likely]]
      return bin;
    if (!(value >= low_ && value <= high_)) return count_;
    int first = 0;
    for (int last = count_ - 1; first < last;) {
      const int middle = first + (last - first + 1) / 2;
      edges_[middle] <= value ? first = middle : last = middle - 1;
    }
    return first;
  }

 private:
  GPULANE_HOST_DEVICE auto Distance(Edge value) const {
    if constexpr (std::is_floating_point_v<Edge>) {
      return value - low_;
    } else {
      return static_cast<uint64_t>(value) - static_cast<uint64_t>(low_);
    }
  }

  const Edge* edges_;
  int count_;
  Edge low_;
  Edge high_;
  float scale_;
};

template <typename T, typename Edge>
struct Binning {
  GPULANE_HOST_DEVICE Bins<Edge> bins() const { return {edges, count}; }
  GPULANE_HOST_DEVICE Edge At(int64_t index) const { return Convert<Edge>(input[index]); }

  const T* input;
  const Edge* edges;
  // Of the bins.
  int count;
};

template <typename Edge>
struct EdgeChecker {
  GPULANE_HOST_DEVICE void operator()(int64_t bin) const {
    if (!(edges[bin] <= edges[bin + 1])) *failed = 1;
  }

  const Edge* edges;
  int32_t* failed;
};

template <typename T, typename Edge>
struct Labeller {
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    labels[index] = binning.bins().Of(binning.At(index));
  }

  Binning<T, Edge> binning;
  uint32_t* labels;
};

// tally(binning, elements, counts) adds to counts that are 0.
template <typename Context, typename Tally>
absl::Status RunOn(const Context& context, const Histogram& op, const KernelArgs& args,
                   Tally tally) {
  const View& input = args.operands[0];
  const View& edges = args.operands[1];
  const View& result = args.results[0];
  auto* failed = args.results[1].as<int32_t>();
  const auto bins = static_cast<int>(edges.spec.count() - 1);
  RETURN_IF_ERROR(Clear(context, failed));
  return Dispatch<Histogram::kTypes>(input.spec.dtype, [&]<typename T>() {
    const auto run = [&]<typename Edge>(const Edge* typed) -> absl::Status {
      const Binning<T, Edge> binning{input.as<T>(), typed, bins};
      RETURN_IF_ERROR(ForEachIndex(context, bins, EdgeChecker<Edge>{typed, failed}));
      if (op.labels) {
        return ForEachIndex(context, input.spec.count(),
                            Labeller<T, Edge>{binning, result.as<uint32_t>()});
      }
      RETURN_IF_ERROR(Clear(context, result.as<int64_t>(), bins));
      return tally(binning, input.spec.count(), result.as<int64_t>());
    };
    if constexpr (sizeof(T) == 8 || std::is_floating_point_v<T>) {
      if (edges.spec.dtype == input.spec.dtype) return run(edges.as<const T>());
    }
    return run(edges.as<const double>());
  });
}

inline Method MethodOfHistogram(Operands operands) {
  // For the bisection among unequal bins.
  const int steps = std::bit_width(static_cast<uint64_t>(operands[1].spec.count()));
  return {"bins", Cost::Passes(steps)};
}

}  // namespace gpulane
