// Each line's keys are copied, and Highway's VQSelect puts the wanted ones in their places. If a
// line is far longer than its type has values, those are counted instead.
#include <algorithm>
#include <vector>

#include "gpu/device/cpu/each_index.h"
#include "gpu/ops/quantile/picker.h"
#include "hwy/contrib/sort/vqsort.h"

namespace gpulane {
namespace {

template <typename Picker>
void CountInLine(const Picker& picker, int64_t line, int64_t values) {
  const auto* const elements = picker.Line(line);
  // Equal neighbours would wait for each other's count, so they take two tables in turn.
  std::vector<int64_t> ends(2 * values);
  for (int64_t i = 0; i < picker.layout.length; ++i) {
    const auto bits = elements[i * picker.layout.inner];
    ends[i % 2 * values + picker.KeyOf(bits)] += picker.IsNan(bits) ? 0 : 1;
  }
  for (int64_t key = 0, total = 0; key < values; ++key)
    ends[key] = total += ends[key] + ends[values + key];
  ends.resize(values);
  const auto key_at = [&](int64_t rank) {
    return static_cast<Picker::Key>(std::ranges::upper_bound(ends, rank) - ends.begin());
  };
  for (int quantile = 0; quantile < picker.quantiles; ++quantile) {
    const auto [lower, upper] = picker.RanksOf(quantile, ends.back());
    picker.Write(quantile, line, ends.back(), key_at(lower), key_at(upper));
  }
}

template <typename Picker>
void SelectInLine(const Picker& picker, int64_t line, typename Picker::Key* keys) {
  if constexpr (sizeof(typename Picker::Bits) <= 2) {
    constexpr int64_t kValues = 1 << 8 * sizeof(typename Picker::Bits);
    if (picker.layout.length >= 4 * kValues) return CountInLine(picker, line, kValues);
  }
  const auto* const elements = picker.Line(line);
  int64_t count = 0;
  for (int64_t i = 0; i < picker.layout.length; ++i) {
    const auto bits = elements[i * picker.layout.inner];
    keys[count] = picker.KeyOf(bits);
    count += picker.IsNan(bits) ? 0 : 1;
  }
  // The part that is left to divide, which saves work when the quantiles ascend.
  int64_t first = 0;
  for (int quantile = 0; quantile < picker.quantiles; ++quantile) {
    const auto [lower, upper] = picker.RanksOf(quantile, count);
    if (lower < first) first = 0;
    if (count > 1) hwy::VQSelect(keys + first, count - first, lower - first, hwy::SortAscending());
    first = lower;
    picker.Write(quantile, line, count, keys[lower],
                 upper > lower ? *std::min_element(keys + upper, keys + count) : keys[lower]);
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
