#include <algorithm>

#include "gpu/device/cpu/context.h"
#include "gpu/device/cpu/vectors.h"
#include "gpu/ops/reduce/cpu/extremes.h"
#include "gpu/ops/reduce/cpu/sums.h"
#include "gpu/ops/reduce/tree.h"

namespace gpulane {
namespace {

// A part is this many neighbours along the axis. Searching or counting is so quick along a row that
// it takes longer ones, and it has no sum that could drift.
constexpr int64_t kPartLength = 256;
constexpr int64_t kSearchedPartLength = CpuContext::kGrain;
// Of a block, so that its states stay in the cache.
constexpr int64_t kMaxColumns = 1024;

// The same part of some neighbouring lines.
struct Block {
  template <typename Load>
  auto At(const Load& load, int64_t row, int64_t column) const {
    return load(offset + row * stride + column, position + row, output + column);
  }

  // Of its first element, as a load takes them.
  int64_t offset;
  int64_t position;
  int64_t output;
  int64_t rows;
  int64_t columns;
  int64_t stride;
};

template <typename Monoid, typename Load, typename State>
void FoldInOrder(const Block& block, const Load& load, State* states) {
  if (block.stride > 1) {
    std::fill_n(states, block.columns, Monoid::Identity());
    for (int64_t row = 0; row < block.rows; ++row) {
      for (int64_t i = 0; i < block.columns; ++i)
        states[i] = Monoid::Combine(states[i], block.At(load, row, i));
    }
    return;
  }
  // Two running totals, so that one need not wait for each addition.
  State even = Monoid::Identity();
  State odd = Monoid::Identity();
  for (int64_t row = 0; row + 1 < block.rows; row += 2) {
    even = Monoid::Combine(even, block.At(load, row, 0));
    odd = Monoid::Combine(odd, block.At(load, row + 1, 0));
  }
  if (block.rows % 2 == 1) even = Monoid::Combine(even, block.At(load, block.rows - 1, 0));
  *states = Monoid::Combine(even, odd);
}

template <typename Monoid, typename Load, typename State>
void FoldBlock(const Block& block, const Load& load, State* states) {
  FoldInOrder<Monoid>(block, load, states);
}

bool FillsLanes(const Block& block) {
  return block.stride == 1 ? block.rows >= 2 * kSumLanes : block.columns >= kSumLanes;
}

// Calls take(column, the sum of term(element, column) down it) for each.
template <typename T, typename Term, typename Take>
void SumInLanes(const Block& block, const T* data, Term term, Take take) {
  Vectorized([=, first = data + block.offset] {
    if (block.stride == 1)
      return take(0, SumAlongRow(block.rows, [=](int64_t row) { return term(first[row], 0); }));
    SumDownColumns(
        block.rows, block.columns,
        [=](int64_t row, int64_t i) { return term(first[row * block.stride + i], i); }, take);
  });
}

// Sums and counts, where every element counts.
template <typename Monoid, typename Load, typename State>
  requires std::is_same_v<Monoid, Sum<State>> && std::is_arithmetic_v<State> &&
           requires(Load load) { load.input; } && (!requires(Load load) { load.other; })
void FoldBlock(const Block& block, const Load& load, State* states) {
  using T = std::remove_cvref_t<decltype(*load.input.data)>;
  if (!FillsLanes(block) || (load.input.skip_nan && kIsInexact<T>))
    return FoldInOrder<Monoid>(block, load, states);
  // A part's count fits 32 bits, and more of those fit a vector.
  using Term = std::conditional_t<std::is_same_v<Load, LoadNonzero<T>>, uint32_t, State>;
  SumInLanes(
      block, load.input.data,
      [](T value, int64_t) { return static_cast<Term>(Load{{&value, false}}(0, 0, 0)); },
      [=](int64_t i, State total) { states[i] = total; });
}

// Means and variances, likewise.
template <typename Monoid, typename T>
  requires std::is_arithmetic_v<T>
void FoldBlock(const Block& block, const LoadMoment<T>& load, CountedSum<double>::State* states) {
  if (!FillsLanes(block) || (load.input.skip_nan && kIsInexact<T>))
    return FoldInOrder<Monoid>(block, load, states);
  const auto sum = [&](auto term) {
    SumInLanes(block, load.input.data, term,
               [=](int64_t i, double total) { states[i] = {total, block.rows}; });
  };
  if (load.means == nullptr) return sum([](double value, int64_t) { return value; });
  sum([means = load.means + block.output](double value, int64_t column) {
    return LoadMoment<T>::Squared(value - means[column]);
  });
}

template <typename Monoid, typename T>
void FoldBlock(const Block& block, const LoadKey<T>& load, Least::State* states) {
  using Lanes = LeastInLanes<T>;
  static_assert(kPartLength <= Lanes::kMaxRows && kMaxColumns <= Lanes::kMaxLanes);
  constexpr int kWidth = kKeyLanes<T>;
  const T* const first = load.input.data + block.offset;
  const SignedKeys keys(load);
  if (block.stride == 1 && block.rows >= std::max(kWidth, 16)) {
    return Vectorized(
        [&] { *states = block.At(load, PositionOfLeast(keys, first, block.rows), 0); });
  }
  // Narrow rows that follow one another are taken several at a time.
  const bool narrow = block.columns < kWidth;
  if (narrow ? block.columns < block.stride || block.rows / kWidth < 2 : block.rows < 4)
    return FoldInOrder<Least>(block, load, states);
  const int at_once = narrow ? kWidth : 1;
  const int64_t rows = block.rows - block.rows % at_once;
  Vectorized([&] {
    const auto columns = static_cast<int>(block.columns);
    const Lanes lanes(keys, first, at_once * columns, static_cast<int>(rows / at_once),
                      at_once * block.stride);
    for (int i = 0; i < columns; ++i) {
      Least::State least = block.At(load, lanes.RowOfLeast(i, columns, at_once), i);
      for (int64_t row = rows; row < block.rows; ++row)
        least = Least::Combine(least, block.At(load, row, i));
      states[i] = least;
    }
  });
}

class CpuBackend {
 public:
  static constexpr bool kSpreadsAtOnce = false;
  static constexpr bool kSearchesByVectors = true;

  CpuBackend(const CpuContext& cpu, Reduce::Kind kind)
      : cpu_(cpu),
        searches_(kind == Reduce::Kind::kMin || kind == Reduce::Kind::kMax ||
                  kind == Reduce::Kind::kArgmin || kind == Reduce::Kind::kArgmax ||
                  kind == Reduce::Kind::kCountNonzero) {}

  int64_t Parts(AxisLayout layout) const {
    return std::max<int64_t>(1, CeilDiv(layout.length, PartLength(layout)));
  }

  template <typename Monoid, typename Load, typename State, typename Finish>
  absl::Status Fold(AxisLayout layout, Load load, State* states, Finish finish) const {
    ForEachBlock(layout, [&](const Block& block, int64_t at) {
      State totals[kMaxColumns];
      FoldBlock<Monoid>(block, load, states != nullptr ? states + at : totals);
      for (int64_t i = 0; states == nullptr && i < block.columns; ++i) finish(totals[i], at + i);
    });
    return absl::OkStatus();
  }

  static absl::Status Clear(int32_t* flag) {
    *flag = 0;
    return absl::OkStatus();
  }

 private:
  int64_t PartLength(AxisLayout layout) const {
    return searches_ && layout.inner == 1 ? kSearchedPartLength : kPartLength;
  }

  // Calls fold(block, its first state). Neighbouring states of one part are folded together, to
  // read memory in order.
  void ForEachBlock(AxisLayout layout, absl::FunctionRef<void(const Block&, int64_t)> fold) const {
    const int64_t parts = Parts(layout);
    const int64_t length = PartLength(layout);
    const auto fold_some = [&](int64_t at, int64_t end) {
      int64_t inner = at % layout.inner;
      int64_t part = at / layout.inner % parts;
      for (int64_t outer = at / layout.inner / parts; at < end;) {
        const Block block{.offset = (outer * layout.length + part * length) * layout.inner + inner,
                          .position = part * length,
                          .output = outer * layout.inner + inner,
                          .rows = std::min(length, layout.length - part * length),
                          .columns = std::min({layout.inner - inner, end - at, kMaxColumns}),
                          .stride = layout.inner};
        fold(block, at);
        at += block.columns;
        inner += block.columns;
        if (inner < layout.inner) continue;
        inner = 0;
        if (++part == parts) part = 0, ++outer;
      }
    };
    cpu_.ForEach({0, layout.outer * parts * layout.inner}, fold_some,
                 CpuContext::kGrain / std::clamp<int64_t>(layout.length, 1, length));
  }

  const CpuContext& cpu_;
  bool searches_;
};

}  // namespace

absl::StatusOr<Method> Reduce::Choose(const CpuContext& cpu, Operands operands) const {
  return Method{"tree", Cost::Passes(1),
                ReductionTree(CpuBackend(cpu, kind), *this, operands[0].spec).scratch_bytes()};
}

absl::Status Reduce::Run(const CpuContext& cpu, const KernelArgs& args) const {
  return ReductionTree(CpuBackend(cpu, kind), *this, args.operands[0].spec, args.scratch).Run(args);
}

}  // namespace gpulane
