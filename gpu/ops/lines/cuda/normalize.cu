// Some threads share a line, and keep it in their registers from its one read to its one write.
// They may be those of a cluster of blocks. A line that is too long for that, or for a block where
// there are no clusters, is read once for each of its totals, and once more at the end.
#include "gpu/array/rounded_product.h"
#include "gpu/device/cuda/afresh.cuh"
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/lines/cuda/cluster.cuh"
#include "gpu/ops/lines/cuda/kernels.cuh"
#include "gpu/ops/lines/cuda/normalize_tiling.cuh"

namespace gpulane {
namespace normalize {

using Statistic = Normalization::Statistic;
using Term = Normalization::Term;

// For parts that are no cluster. A launch stops at the first total that is not known yet, and
// leaves that of each part in `of_parts`, which is [parts, lines].
struct Totals {
  const double* centres = nullptr;
  const double* scales = nullptr;
  double* of_parts = nullptr;
  // Launches take turns, so that each begins with what the last one left in the cache.
  bool backwards = false;
};

template <typename T>
struct Parameters {
  Normalization form;
  Tiling tiling;
  Totals totals;
  ElementType input_type;
  const void* input;
  const T* gain;
  const T* bias;
  T* output;
};

// Gives each of a line's lanes the state of them all. Every thread of the block calls it.
template <bool kAcrossWarps, typename State, typename Combine>
__device__ __forceinline__ State FoldLanes(const Tiling& tiling, State state, Combine combine) {
  const int sharing = 1 << (tiling.lane_bits + tiling.column_bits);
  const auto fold_warp = [&](int threads) {
#pragma unroll 1
    for (int distance = 1 << tiling.column_bits; distance < threads; distance *= 2)
      state = combine(state, __shfl_xor_sync(~0U, state, distance));
  };
  fold_warp(min(sharing, kWarp));
  if (!kAcrossWarps || sharing <= kWarp) return state;
  State* const states = SharedMemory<State>();
  __syncthreads();
  states[threadIdx.x] = state;
  __syncthreads();
  const State* const of_warps = states + (threadIdx.x & -sharing) + threadIdx.x % kWarp;
  // A line's lanes in each warp share out the states of the warps.
  const int step = min(kWarp * kWarp >> tiling.column_bits, sharing);
  const int first = (threadIdx.x % kWarp >> tiling.column_bits) * kWarp & (step - 1);
  state = of_warps[first];
#pragma unroll 4
  for (int next = step; next < sharing; next += step)
    state = combine(state, of_warps[first + next]);
  fold_warp(step / kWarp << tiling.column_bits);
  return state;
}

// Gives each lane the state of its whole line, from that of its block's part.
template <typename State, typename Combine>
__device__ __forceinline__ State FoldParts(const Tiling& tiling, State state, Combine combine) {
  State* const of_columns = reinterpret_cast<State*>(SharedMemory<double>() + blockDim.x);
  const unsigned column = threadIdx.x & ((1 << tiling.column_bits) - 1);
  if (threadIdx.x == column) of_columns[column] = state;
  return FoldCluster(of_columns + column, combine);
}

template <typename T>
__device__ __forceinline__ T Adjusted(const Normalization& form, double total) {
  using Kind = Normalization::Adjustment::Kind;
  if (form.divisor != 1) total /= form.divisor;
  T scale = form.root ? sqrt(total) : total;
#pragma unroll 1
  for (int i = form.adjustment_count - 1; i >= 0; --i) {
    const T number = form.adjustments[i].number;
    switch (form.adjustments[i].kind) {
      case Kind::kAdd: scale += number; break;
      case Kind::kMultiply: scale = RoundedProduct(scale, number); break;
      case Kind::kDivide: scale /= number; break;
      case Kind::kAtLeast: scale = scale > number || IsNan(scale) ? scale : number; break;
      case Kind::kRoot: scale = sqrt(scale); break;
    }
  }
  return scale;
}

// A product with the reciprocal, corrected by its remainder, is the quotient (Markstein). It needs
// no branch, where a division takes a slow one for each zero and each NaN.
template <typename T>
class DivideBy {
 public:
  __device__ explicit DivideBy(T divisor)
      : boost_(abs(divisor) < std::numeric_limits<T>::min() ? 0x1p64 : 1),
        divisor_(divisor * boost_),
        reciprocal_(1 / divisor_) {}

  __device__ T operator()(T x) const {
    x *= boost_;
    const T rough = RoundedProduct(x, reciprocal_);
    const T exact = fma(fma(-rough, divisor_, x), reciprocal_, rough);
    // The correction spoils an infinity, and the sign of a zero.
    return abs(exact) > 0 ? exact : rough;
  }

 private:
  // It keeps the reciprocal finite.
  T boost_;
  T divisor_;
  T reciprocal_;
};

// One thread's share of one line.
template <typename T, int kItems, bool kClustered>
class Share {
 public:
  __device__ Share(const Parameters<T>& p, int64_t line, unsigned part) : p_(p), part_(part) {
    const AxisLayout& layout = p.form.layout;
    const int64_t column = layout.inner == 1 ? 0 : p.tiling.pitch.Split(line);
    const int64_t left = layout.length - position();
    const bool inside = line < layout.outer && column < layout.inner && left > 0;
    count_ = inside ? min(((left - 1) >> p.tiling.lane_bits) + 1, int64_t{kItems}) : 0;
    first_ = (line * layout.length + position()) * layout.inner + column;
    line_ = inside ? line * layout.inner + column : 0;
  }

  template <typename From>
  __device__ void Fetch(From (&elements)[kItems]) const {
    const From* next = static_cast<const From*>(p_.input) + first_;
    const int count = Afresh(count_);
#pragma unroll
    for (int i = 0; i < kItems; ++i, next += stride()) elements[i] = i < count ? *next : From{};
  }

  template <typename From>
  __device__ void Take(const From (&elements)[kItems]) {
#pragma unroll
    for (int i = 0; i < kItems; ++i) values_[i] = Convert<T>(elements[i]);
  }

  // Every thread of the block calls it.
  __device__ __forceinline__ void Finish() {
    const Normalization& form = p_.form;
    const Totals known = kItems == kMostItems<T> && !kClustered ? p_.totals : Totals();
    double centre = 0;
    if (form.centre != Statistic::kNone) {
      centre = known.centres != nullptr ? known.centres[line_] : Total(form.centre, Term::kValue);
      if (known.centres == nullptr && known.of_parts != nullptr) return Leave(centre);
      if (form.centre == Statistic::kSum) centre /= static_cast<double>(form.layout.length);
    }
    const bool seeks = known.scales == nullptr;
    double scale = seeks ? 0 : known.scales[line_];
    if (seeks && form.term == Term::kDeviation)
      scale = Sum([&](T x) { return (x - centre) * (x - centre); });
    if (form.subtracts) Map([by = static_cast<T>(centre)](T x) { return x - by; });
    if (form.exponential) Map([](T x) { return exp(x); });
    if (seeks && form.term != Term::kDeviation) scale = Total(form.total, form.term);
    if (known.of_parts != nullptr) return Leave(scale);

    Map(DivideBy<T>(Adjusted<T>(form, scale)));
    if (p_.gain != nullptr) Weigh(p_.gain, [](T x, T gain) { return RoundedProduct(x, gain); });
    if (p_.bias != nullptr) Weigh(p_.bias, [](T x, T bias) { return x + bias; });
    T* next = p_.output + first_;
    ForItems([&, count = Afresh(count_)](int i) {
      if (i < count) *next = values_[i];
      next += stride();
    });
  }

 private:
  __device__ int lane() const {
    return threadIdx.x >> p_.tiling.column_bits & ((1 << p_.tiling.lane_bits) - 1);
  }
  // Of its first element.
  __device__ int64_t position() const {
    return (int64_t{part_} * kItems << p_.tiling.lane_bits) + lane();
  }
  __device__ int64_t stride() const { return p_.form.layout.inner << p_.tiling.lane_bits; }

  // Up to half of the items may be unused. Most of those are skipped, by a branch that all take.
  template <typename Visitor>
  __device__ __forceinline__ void ForItems(Visitor visit) const {
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (i % std::max(kItems / 8, 2) == 0 && 2 * i > kItems && i >= p_.tiling.items) break;
      visit(i);
    }
  }

  template <typename Function>
  __device__ __forceinline__ void Map(Function function) {
    ForItems([&](int i) { values_[i] = function(values_[i]); });
  }

  template <typename Function>
  __device__ __forceinline__ void Weigh(const T* weights, Function function) {
    ForItems([&, own = weights + position(), count = Afresh(count_)](int i) {
      if (i < count) values_[i] = function(values_[i], own[i << p_.tiling.lane_bits]);
    });
  }

  template <typename State, typename Combine, typename Function>
  __device__ __forceinline__ State Fold(State state, Combine combine, Function function) const {
    ForItems([&, count = Afresh(count_)](int i) {
      if (i < count) state = combine(state, function(values_[i]));
    });
    state = FoldLanes<kItems >= kLeastLoads>(p_.tiling, state, combine);
    return kClustered ? FoldParts(p_.tiling, state, combine) : state;
  }

  template <typename Function>
  __device__ __forceinline__ double Sum(Function function) const {
    return Fold(0.0, [](double a, double b) { return a + b; }, function);
  }

  __device__ __forceinline__ double Total(Statistic statistic, Term term) const {
    const T sign = statistic == Statistic::kMin ? -1 : 1;
    const auto size = [&](T x) {
      return RoundedProduct(abs(x), term == Term::kSquare ? abs(x) : 1);
    };
    if (statistic == Statistic::kSum)
      return term == Term::kValue ? Sum([](T x) { return x; }) : Sum(size);
    const auto greater = [](T a, T b) { return a > b || IsNan(a) ? a : b; };
    return term == Term::kValue ? sign * Fold(T{-INFINITY}, greater, [&](T x) { return sign * x; })
                                : Fold(T{-INFINITY}, greater, size);
  }

  __device__ void Leave(double total) const {
    const AxisLayout& layout = p_.form.layout;
    if (lane() == 0 && count_ > 0)
      p_.totals.of_parts[part_ * layout.outer * layout.inner + line_] = total;
  }

  const Parameters<T>& p_;
  const unsigned part_;
  T values_[kItems];
  int count_;
  // Where its first element lies, and its line's totals.
  int64_t first_;
  int64_t line_;
};

// Calls visit() with a value of the input's type, which is one that the result's type T holds.
template <typename T, typename Visitor>
__device__ void VisitInput(ElementType type, Visitor visit) {
  const auto integer = [&]<typename Bits>(Bits) {
    type.kind == TypeKind::kSigned ? visit(std::make_signed_t<Bits>{}) : visit(Bits{});
  };
  if (type.kind == TypeKind::kFloat && (sizeof(T) == 4 || type.size == 8)) return visit(T{});
  if (type.kind == TypeKind::kFloat) return visit(float{});
  if (type.kind == TypeKind::kFloat16) return visit(Float16{});
  if (type.kind == TypeKind::kBfloat16) return visit(Bfloat16{});
  if (type.kind == TypeKind::kBool) return visit(Bool{});
  if constexpr (sizeof(T) == 8) {
    if (type.size > 2) return type.size == 4 ? integer(uint32_t{}) : integer(uint64_t{});
  }
  return type.size == 1 ? integer(uint8_t{}) : integer(uint16_t{});
}

template <int kItems, bool kClustered, typename T>
__device__ __forceinline__ void NormalizeLines(const Parameters<T>& p) {
  constexpr int kLines = LinesOfThread(kItems);
  const Tiling& tiling = p.tiling;
  const unsigned block = p.totals.backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
  const auto parts = static_cast<unsigned>(tiling.parts);
  const auto bands = static_cast<unsigned>(tiling.bands);
  const unsigned part = kClustered ? block % parts : parts == 1 ? 0 : block / bands;
  const int64_t band = kClustered ? block / parts : block - part * bands;
  const int columns = 1 << tiling.column_bits;
  const int lines = blockDim.x >> tiling.lane_bits;
  const int own = (threadIdx.x >> tiling.lane_bits & -columns) + (threadIdx.x & (columns - 1));
  const int64_t first = band * kLines * lines + own;

  [&]<int... kLine>(std::integer_sequence<int, kLine...>) {
    Share<T, kItems, kClustered> shares[] = {{p, first + kLine * lines, part}...};
    VisitInput<T>(p.input_type, [&]<typename From>(From) {
      From elements[kLines][kItems];
      (shares[kLine].Fetch(elements[kLine]), ...);
      (shares[kLine].Take(elements[kLine]), ...);
    });
    (shares[kLine].Finish(), ...);
  }(std::make_integer_sequence<int, kLines>());
}

template <typename T, int kItems, bool kClustered = false>
__global__ void __launch_bounds__(kMaxThreads) Kernel(const __grid_constant__ Parameters<T> p) {
  NormalizeLines<kItems, kClustered>(p);
}

// For the softmax of rows that are read once. Following a form takes longer than a short row's
// arithmetic, and this one the compiler can follow.
template <typename T, int kItems, bool kClustered = false>
__global__ void __launch_bounds__(kMaxThreads)
    Softmax(const __grid_constant__ Parameters<T> given) {
  Parameters<T> p{.form = Normalization::SoftmaxOfRows(given.form),
                  .tiling = given.tiling,
                  .input_type = given.input_type,
                  .input = given.input,
                  .output = given.output};
  p.tiling.column_bits = 0;
  if (!kClustered) p.tiling.parts = 1;
  NormalizeLines<kItems, kClustered>(p);
}

template <typename T, int kItems = 2>
absl::Status Queue(Stages<CudaContext>& stages, const Parameters<T>& p) {
  const Tiling& tiling = p.tiling;
  if constexpr (kItems < kMostItems<T>) {
    if (tiling.items > kItems) return Queue<T, 2 * kItems>(stages, p);
  }
  const bool plain = p.form == Normalization::SoftmaxOfRows(p.form) && tiling.parts == 1;
  return stages.Queue([&] {
    return Launch(stages.context(), tiling.grid(), plain ? Softmax<T, kItems> : Kernel<T, kItems>,
                  p);
  });
}

View NewDoubles(Stages<CudaContext>& stages, int64_t rows, int64_t columns) {
  return stages.NewArray({DType::kFloat64, {rows, columns}});
}

// The next total of lines that are in several parts.
template <typename T>
absl::StatusOr<const double*> FindTotals(Stages<CudaContext>& stages, Parameters<T>& p,
                                         Statistic statistic) {
  const int64_t lines = p.form.layout.lines();
  const View of_parts = NewDoubles(stages, p.tiling.parts, lines);
  const View totals = NewDoubles(stages, 1, lines);
  p.totals.of_parts = of_parts.as<double>();
  RETURN_IF_ERROR(Queue(stages, p));
  p.totals.of_parts = nullptr;
  p.totals.backwards = !p.totals.backwards;
  const Reduce::Kind kind = statistic == Statistic::kSum   ? Reduce::Kind::kSum
                            : statistic == Statistic::kMin ? Reduce::Kind::kMin
                                                           : Reduce::Kind::kMax;
  RETURN_IF_ERROR(stages.Do(Reduce{kind, 0, /*keep_dims=*/true}, {of_parts}, {totals}));
  return totals.as<const double>();
}

template <typename T>
absl::Status Run(Stages<CudaContext>& stages, const Normalization& form, const KernelArgs& args) {
  const auto weights = [&](int operand) {
    return operand == Normalization::kAbsent ? nullptr : args.operands[operand].as<const T>();
  };
  const View& input = args.operands[form.input];
  Parameters<T> p{.form = form,
                  .tiling = Tiling::For(form.layout, sizeof(T), /*has_clusters=*/true),
                  .input_type = ElementType::Of(input.spec.dtype),
                  .input = input.data,
                  .gain = weights(form.gain),
                  .bias = weights(form.bias),
                  .output = args.results[0].as<T>()};
  if (p.tiling.clustered) {
    const auto kernel = form == Normalization::SoftmaxOfRows(form)
                            ? Softmax<T, kMostItems<T>, /*kClustered=*/true>
                            : Kernel<T, kMostItems<T>, /*kClustered=*/true>;
    bool queued = false;
    RETURN_IF_ERROR(stages.Queue([&]() -> absl::Status {
      ASSIGN_OR_RETURN(
          queued, LaunchInClusters(stages.context(), p.tiling.grid(), p.tiling.parts, kernel, p));
      return absl::OkStatus();
    }));
    if (queued) return absl::OkStatus();
    p.tiling = Tiling::For(form.layout, sizeof(T), /*has_clusters=*/false);
  }
  if (p.tiling.parts > 1) {
    if (form.centre != Statistic::kNone) {
      ASSIGN_OR_RETURN(p.totals.centres, FindTotals(stages, p, form.centre));
    }
    ASSIGN_OR_RETURN(p.totals.scales, FindTotals(stages, p, form.total));
  }
  return Queue(stages, p);
}

}  // namespace normalize

absl::Status Normalize(Stages<CudaContext>& stages, const Normalization& form,
                       const KernelArgs& args) {
  const bool single = args.results[0].spec.dtype == DType::kFloat32;
  return (single ? normalize::Run<float> : normalize::Run<double>)(stages, form, args);
}

}  // namespace gpulane
