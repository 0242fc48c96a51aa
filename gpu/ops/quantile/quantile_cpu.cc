// Each line's keys are copied, and Highway's VQSelect puts the wanted ones in their places. If a
// line is far longer than its type has values, those are counted instead.
#include <algorithm>
#include <numeric>
#include <vector>

#include "gpu/device/cpu/each_index.h"
#include "gpu/device/cpu/vectors.h"
#include "gpu/ops/quantile/picker.h"
#include "hwy/contrib/sort/vqsort.h"

namespace gpulane {
namespace {

template <typename Picker>
void CountInLine(const Picker& picker, int64_t line, int64_t values) {
  const auto* const elements = picker.Line(line);
  // Equal neighbours would wait for each other's count, so they take two tables in turn.
  std::vector<int64_t> counts(2 * values);
  for (int64_t i = 0, end = picker.layout.length, step = picker.layout.inner; i < end; ++i)
    ++counts[i % 2 * values + elements[i * step]];
  std::vector<int64_t> ends(values);
  for (int64_t bits = 0; bits < values; ++bits) {
    if (!picker.IsNan(bits)) ends[picker.KeyOf(bits)] = counts[bits] + counts[values + bits];
  }
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  const auto key_at = [&](int64_t rank) {
    return static_cast<Picker::Key>(std::ranges::upper_bound(ends, rank) - ends.begin());
  };
  for (int quantile = 0; quantile < picker.quantiles; ++quantile) {
    const auto [lower, upper] = picker.RanksOf(quantile, ends.back());
    picker.Write(quantile, line, ends.back(), key_at(lower), key_at(upper));
  }
}

template <typename Key>
Key LeastOf(const Key* keys, int64_t count) {
  Key least = keys[0];
  Vectorized([&] {
    Vector<Key> lanes = Vector<Key>{} + least;
    int64_t i = 0;
    for (; i + kLanes<Key> <= count; i += kLanes<Key>) {
      const Vector<Key> next = LoadVector(keys + i);
      lanes = next < lanes ? next : lanes;
    }
    least = LeastOfLanes<Key>(lanes);
    for (; i < count; ++i) least = std::min(least, keys[i]);
  });
  return least;
}

// Gives the number of NaNs, whose keys come after all others.
template <typename Picker>
int64_t CopyKeys(const Picker& shared, int64_t line, typename Picker::Key* keys) {
  int64_t total = 0;
  Vectorized([&] {
    // The compiler makes vectors only if it knows that writing a key changes neither of these.
    const Picker picker = shared;
    int64_t nans = 0;
    const auto* const elements = picker.Line(line);
    const auto [outer, length, inner] = picker.layout;
    const auto key_of = [&](Picker::Bits bits) {
      nans += picker.IsNan(bits) ? 1 : 0;
      return picker.KeyOrLast(bits);
    };
    if (inner == 1) {
      MapRun(elements, length, keys, key_of);
    } else {
      for (int64_t i = 0; i < length; ++i) keys[i] = key_of(elements[i * inner]);
    }
    total = nans;
  });
  return total;
}

template <typename Picker>
void SelectInLine(const Picker& picker, int64_t line, typename Picker::Key* keys) {
  if constexpr (sizeof(typename Picker::Bits) <= 2) {
    constexpr int64_t kValues = 1 << 8 * sizeof(typename Picker::Bits);
    if (picker.layout.length >= 4 * kValues) return CountInLine(picker, line, kValues);
  }
  const int64_t length = picker.layout.length;
  const int64_t count = length - CopyKeys(picker, line, keys);
  // The part that is left to divide, which saves work when the quantiles ascend.
  int64_t first = 0;
  for (int quantile = 0; quantile < picker.quantiles; ++quantile) {
    const auto [lower, upper] = picker.RanksOf(quantile, count);
    if (lower < first) first = 0;
    if (length > 1)
      hwy::VQSelect(keys + first, length - first, lower - first, hwy::SortAscending());
    first = lower;
    picker.Write(quantile, line, count, keys[lower],
                 upper > lower ? LeastOf(keys + upper, length - upper) : keys[lower]);
  }
}

}  // namespace

absl::StatusOr<Method> Quantiles::Choose(const CpuContext&, Operands operands) const {
  const ArraySpec& input = operands[0].spec;
  if (IsSorted(input)) return Method{"pick", Cost::Passes(1)};
  return Method{"vqselect", CostOfSelecting(operands),
                input.count() * std::max(SizeOf(input.dtype), 4)};
}

absl::Status Quantiles::Run(const CpuContext& cpu, const KernelArgs& args) const {
  return DispatchPicker(*this, args, [&]<typename Picker>(const Picker& picker) {
    if (IsSorted(args.operands[0].spec))
      return ForEachIndex(cpu, args.results[0].spec.count(), picker);
    const int64_t length = picker.layout.length;
    const auto select = [&](int64_t begin, int64_t end) {
      // Each piece of the lines has the memory of its first.
      auto* const keys = static_cast<Picker::Key*>(args.scratch) + begin * length;
      for (int64_t line = begin; line < end; ++line) SelectInLine(picker, line, keys);
    };
    cpu.ForEach({0, picker.layout.lines()}, select, CeilDiv(CpuContext::kGrain / 4, length));
    return absl::OkStatus();
  });
}

}  // namespace gpulane
