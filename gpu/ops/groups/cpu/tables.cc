// Each value gets the number of its group as a label, and is folded into that place in a table.
#include "gpu/ops/groups/cpu/tables.h"

#include <atomic>
#include <limits>
#include <vector>

#include "gpu/device/cpu/each_index.h"
#include "gpu/ops/segment/segment_tree.h"
#include "gpu/ops/sort/key_range.h"

namespace gpulane {
namespace {

using Label = uint32_t;

constexpr int64_t kMaxTables = 16;
// Several tables have at most one place for so many values.
constexpr int64_t kLeastValuesOfPlace = 4;

// A longer running total would drift. So it is set aside, and those are folded in a later round.
constexpr int kMaxTerms = std::numeric_limits<uint8_t>::max();

// The totals of one stretch of the values.
struct Table {
  Table(Stages<CpuContext>& stages, DType dtype, int64_t groups, int64_t count)
      : states(stages.NewTable<char>(groups * MaxStateBytes(dtype))),
        terms(stages.NewTable<uint8_t>(groups)),
        totals_aside(stages.NewTable<char>(count / kMaxTerms * MaxStateBytes(dtype))),
        labels_aside(stages.NewTable<Label>(count / kMaxTerms)) {}

  // It ends early if the job should stop.
  template <typename Monoid, typename Load>
  void Fill(const Load& load, const Label* labels, int64_t groups, Range values,
            const WorkMeter* meter) const {
    using State = Monoid::State;
    // A large table misses the cache, so each state is asked for so many values ahead.
    constexpr int kAhead = 16;
    auto* const own = static_cast<State*>(states);
    auto* const aside = static_cast<State*>(totals_aside);
    std::fill_n(own, groups, Monoid::Identity());
    std::fill_n(terms, groups, 0);
    int64_t waiting = 0;
    const auto add = [&](Label label, State term) {
      own[label] = Monoid::Combine(own[label], term);
      if (std::is_same_v<Monoid, Least> || ++terms[label] < kMaxTerms) return;
      terms[label] = 0;
      labels_aside[waiting] = label;
      aside[waiting++] = std::exchange(own[label], Monoid::Identity());
    };
    for (int64_t i = values.begin; i < values.end; ++i) {
      if (i % CpuContext::kGrain == 0 && meter != nullptr && !meter->Charge(0).ok()) return;
      __builtin_prefetch(own + labels[std::min(i + kAhead, values.end - 1)]);
      if (labels[i] < groups) add(labels[i], load(i, i, labels[i]));
    }
    while (const int64_t round = std::exchange(waiting, 0)) {
      for (int64_t i = 0; i < round; ++i) add(labels_aside[i], aside[i]);
    }
  }

  void* states;
  uint8_t* terms;
  void* totals_aside;
  Label* labels_aside;
};

// The labels from `groups` on are of values that count for none.
absl::Status FoldByLabel(Stages<CpuContext>& stages, const Reduce& reduction, const View& values,
                         const Label* labels, int64_t groups, void* results) {
  const DType dtype = values.spec.dtype;
  const int64_t count = values.spec.count();
  // Their number does not depend on the cores, so neither do the results.
  const int64_t stretches = std::clamp<int64_t>(
      count / std::max(kLeastValuesOfPlace * groups, CpuContext::kGrain), 1, kMaxTables);
  const int64_t length = CeilDiv(count, stretches);
  std::vector<Table> tables;
  tables.reserve(stretches);
  for (int64_t i = 0; i < stretches; ++i) tables.emplace_back(stages, dtype, groups, length);
  void* const means = stages.NewTable<char>(groups * SizeOf(DoubleFor(dtype)));

  const auto fold = [&]<typename Monoid>(auto load, auto finish) -> absl::Status {
    const auto fill = [&](int64_t i, int64_t end) {
      for (; i < end; ++i) {
        tables[i].Fill<Monoid>(load, labels, groups,
                               {i * length, std::min((i + 1) * length, count)}, stages.meter());
      }
    };
    stages.context().ForEach({0, stretches}, fill, /*grain=*/1);
    return stages.Each(groups, [&](int64_t group) {
      auto state = Monoid::Identity();
      for (const Table& table : tables)
        state = Monoid::Combine(state, static_cast<const Monoid::State*>(table.states)[group]);
      finish(state, group);
    });
  };
  return stages.Queue([&] {
    return Dispatch<kAnyType>(dtype, [&]<typename T>() {
      return FoldGroups(reduction, values.as<const T>(), /*width=*/1, means, results, fold);
    });
  });
}

// `ranks` has room for the `width` keys from `least` on. This gives how many of those occur.
template <typename T>
int64_t LabelKeys(const CpuContext& cpu, const KernelArgs& args, T least, int64_t width,
                  Label* ranks, Label* labels) {
  const T* const keys = args.operands[1].as<const T>();
  const Range all = {0, args.operands[1].spec.count()};
  const OrderKey<T> base = ToOrderKey(least, false);
  const auto rank_of = [&](int64_t i) -> Label& {
    return ranks[ToOrderKey(keys[i], false) - base];
  };
  std::fill_n(ranks, width, 0);
  cpu.ForEach(all, [&](int64_t i, int64_t end) {
    for (; i < end; ++i) {
      const std::atomic_ref seen(rank_of(i));
      if (seen.load(std::memory_order_relaxed) == 0) seen.store(1, std::memory_order_relaxed);
    }
  });
  Label groups = 0;
  for (int64_t slot = 0; slot < width; ++slot) {
    if (ranks[slot] == 0) continue;
    args.results[0].as<T>()[groups] = FromOrderKey<T>(static_cast<OrderKey<T>>(base + slot), false);
    ranks[slot] = groups++;
  }
  cpu.ForEach(all, [&](int64_t i, int64_t end) {
    for (; i < end; ++i) labels[i] = rank_of(i);
  });
  return groups;
}

}  // namespace

absl::StatusOr<bool> GroupInTable(Stages<CpuContext>& stages, const ReduceGroups& op,
                                  const KernelArgs& args) {
  const View& keys = args.operands[1];
  if (keys.spec.count() == 0 || IsInexact(keys.spec.dtype) ||
      KeysAreForRows(args.operands[0].spec, keys.spec))
    return false;
  const View least = stages.NewArray({keys.spec.dtype, Shape()});
  const View greatest = stages.NewArray(least.spec);
  RETURN_IF_ERROR(stages.Do(Reduce{Reduce::Kind::kMin}, {keys}, {least}));
  RETURN_IF_ERROR(stages.Do(Reduce{Reduce::Kind::kMax}, {keys}, {greatest}));
  const int64_t widest =
      std::min<int64_t>(2 * keys.spec.count(), std::numeric_limits<Label>::max());
  auto* const ranks = stages.NewTable<Label>(widest);
  auto* const labels = stages.NewTable<Label>(keys.spec.count());

  // While it only measures, one table has as many places as all tables together can have.
  const int64_t most =
      std::max(args.results[0].spec.count(), keys.spec.count() / kLeastValuesOfPlace);
  int64_t groups = stages.running() ? 0 : most;
  RETURN_IF_ERROR(stages.Queue([&] {
    return Dispatch<kIntegerKeys>(keys.spec.dtype, [&]<typename T>() {
      const uint64_t span =
          ToOrderKey(*greatest.as<T>(), false) - ToOrderKey(*least.as<T>(), false);
      if (std::cmp_less(span, widest))
        groups = LabelKeys(stages.context(), args, *least.as<T>(), static_cast<int64_t>(span) + 1,
                           ranks, labels);
      return absl::OkStatus();
    });
  }));
  if (groups == 0) return false;
  if (stages.running()) *args.results[2].as<int64_t>() = groups;
  RETURN_IF_ERROR(
      FoldByLabel(stages, op.reduction, args.operands[0], labels, groups, args.results[1].data));
  return true;
}

absl::Status SumInTable(Stages<CpuContext>& stages, const KernelArgs& args) {
  return FoldByLabel(stages, {Reduce::Kind::kSum}, args.operands[0],
                     args.operands[1].as<const Label>(), args.results[0].spec.count(),
                     args.results[0].data);
}

}  // namespace gpulane
