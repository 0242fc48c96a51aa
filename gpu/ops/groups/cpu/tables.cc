// Each value has a label, such as its key less the least key, and is folded into that place in a
// table.
#include "gpu/ops/groups/cpu/tables.h"

#include <array>
#include <atomic>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <span>
#include <vector>

#include "gpu/device/cpu/compaction.h"
#include "gpu/device/cpu/each_index.h"
#include "gpu/device/cpu/vectors.h"
#include "gpu/ops/segment/segment_tree.h"
#include "gpu/ops/sort/key_range.h"

namespace gpulane {
namespace {

using Kind = Reduce::Kind;
using Label = uint32_t;
// Writes the labels of some values. One that has no place in the table counts for none.
using Labeler = absl::FunctionRef<void(Range, Label*)>;

constexpr int64_t kMaxTables = 16;
// Several tables have at most one place for so many values.
constexpr int64_t kLeastValuesOfPlace = 4;

// A longer running total of floats would drift. So it is set aside, and those are folded in a later
// round.
constexpr int kMaxTerms = std::numeric_limits<uint8_t>::max() - 1;

// Least, for floats and bools. Values come in their order, so the first of a tie can be kept
// without its position, and more places fit the cache.
template <typename T>
struct FirstLeast {
  using Key = OrderKey<T>;
  struct State {
    Key key;
    Key bits;
  };

  // The keys are in the order of `load`'s. A sign cannot be predicted, so it takes no branch.
  static State Load(const LoadKey<T>& load, int64_t at) {
    const auto bits = std::bit_cast<Key>(Convert<T>(load.input.data[at]));
    if (IsNan(load.input.data[at])) return load.input.skip_nan ? Identity() : State{0, bits};
    const auto negative = static_cast<Key>(-(bits / kSignBit<T>));
    const Key distance = ((bits % kSignBit<T>)^negative) - negative;
    return {static_cast<Key>((kSignBit<T> + distance) ^ -Key{load.largest}), bits};
  }

  static State Identity() {
    return {kLargestKey<T>,
            std::bit_cast<Key>(Convert<T>(std::numeric_limits<double>::quiet_NaN()))};
  }
  // Which of two random keys is less cannot be predicted, so this has no branch.
  static State Combine(State a, State b) {
    const auto wins = static_cast<Key>(-Key{b.key < a.key});
    return {std::min(a.key, b.key), static_cast<Key>(a.bits ^ ((a.bits ^ b.bits) & wins))};
  }
};

// The totals of one stretch of the values.
struct Table {
  Table(Stages<CpuContext>& stages, DType dtype, int64_t places, int64_t count)
      : size(places),
        states(stages.NewTable<char>(places * MaxStateBytes(dtype))),
        terms(stages.NewTable<uint8_t>(places)),
        totals_aside(stages.NewTable<char>(count / kMaxTerms * MaxStateBytes(dtype))),
        labels_aside(stages.NewTable<Label>(count / kMaxTerms)),
        count_aside(stages.NewTable<int64_t>(1)) {}

  // Takes those of the values whose labels are among `places`, so that threads can share a table.
  // It ends early if the job should stop.
  template <typename Monoid, typename Load>
  void Fill(Load load, Labeler labeler, Range places, Range values, const WorkMeter* meter) const {
    constexpr int64_t kBlock = 4096;
    // A large table misses the cache, so each place is asked for so many values ahead.
    constexpr int kAhead = 24;
    const Table table = *this;
    std::fill(terms + places.begin, terms + places.end, 0);
    std::array<Label, kBlock + kAhead> labels = {};
    std::array<uint16_t, kBlock> offsets;
    std::iota(offsets.begin(), offsets.end(), 0);
    const auto is_own = [places](Label label) {
      return static_cast<uint64_t>(label - places.begin) < static_cast<uint64_t>(places.size());
    };
    for (int64_t first = values.begin; first < values.end; first += kBlock) {
      if (meter != nullptr && !meter->Charge(0).ok()) return;
      int64_t count = std::min(kBlock, values.end - first);
      labeler({first, first + count}, labels.data());
      // Whose a label is cannot be predicted, so the others are first left out with no branch.
      if (places.size() < table.size) {
        for (int64_t i = 0, all = std::exchange(count, 0); i < all; ++i) {
          const Label label = labels[count] = labels[i];
          offsets[count] = static_cast<uint16_t>(i);
          count += is_own(label) ? 1 : 0;
        }
      }
      for (int64_t i = 0; i < count; ++i) {
        __builtin_prefetch(static_cast<Monoid::State*>(table.states) + labels[i + kAhead]);
        __builtin_prefetch(table.terms + labels[i + kAhead]);
        const int64_t at = first + offsets[i];
        if (const Label label = labels[i]; is_own(label))
          table.Add<Monoid>(label, load(at, at, label));
      }
    }
  }

  // After Fill(). Only one thread has set a label's totals aside, so they are in their order.
  template <typename Monoid>
  void FoldWhatIsAside() const {
    while (const int64_t round = std::exchange(*count_aside, 0)) {
      for (int64_t i = 0; i < round; ++i)
        Add<Monoid>(labels_aside[i], static_cast<Monoid::State*>(totals_aside)[i]);
    }
  }

  template <typename Monoid, typename State = Monoid::State>
  void Add(Label label, State term) const {
    State& own = static_cast<State*>(states)[label];
    const State identity = Monoid::Identity();
    // Choosing an address by its index needs no branch, and this one could not be predicted.
    const std::array<const State*, 2> before = {&identity, &own};
    own = Monoid::Combine(*before[terms[label] != 0], term);
    if constexpr (requires { term.key; } || std::is_integral_v<State>) {
      terms[label] = 1;
    } else if (++terms[label] > kMaxTerms) {
      terms[label] = 1;
      const int64_t at = std::atomic_ref(*count_aside).fetch_add(1, std::memory_order_relaxed);
      labels_aside[at] = label;
      static_cast<State*>(totals_aside)[at] = std::exchange(own, identity);
    }
  }

  // Takes in what a later stretch has at this place.
  template <typename Monoid>
  void Merge(const Table& later, int64_t place) const {
    using State = Monoid::State;
    if (later.terms[place] == 0) return;
    State& own = static_cast<State*>(states)[place];
    own = Monoid::Combine(std::exchange(terms[place], 1) != 0 ? own : Monoid::Identity(),
                          static_cast<const State*>(later.states)[place]);
  }

  int64_t size;
  // Set only where a value has that label, so that a few keys far apart cost little.
  void* states;
  // How many terms each running total of floats has. It is 0 only where no value has that label.
  uint8_t* terms;
  void* totals_aside;
  Label* labels_aside;
  int64_t* count_aside;
};

class Tables {
 public:
  Tables(Stages<CpuContext>& stages, const Reduce& reduction, const View& values, int64_t places)
      : stages_(stages), reduction_(reduction), values_(values), places_(places) {
    const DType dtype = values.spec.dtype;
    // Their number does not depend on the cores, so neither do the results.
    const int64_t stretches = std::clamp<int64_t>(
        values.spec.count() / std::max(kLeastValuesOfPlace * places, CpuContext::kGrain), 1,
        kMaxTables);
    length_ = CeilDiv(values.spec.count(), stretches);
    tables_.reserve(stretches);
    for (int64_t i = 0; i < stretches; ++i) tables_.emplace_back(stages, dtype, places, length_);
    if (reduction.kind == Kind::kVar || reduction.kind == Kind::kStd)
      means_ = stages.NewTable<char>(places * SizeOf(DoubleFor(dtype)));
  }

  // Writes a result at each place whose label occurs.
  absl::Status Fold(Labeler labeler, void* results) const {
    return stages_.Queue([&] {
      return Dispatch<kAnyType>(values_.spec.dtype, [&]<typename T>() {
        const auto fold = [&]<typename Monoid>(auto load, auto finish) {
          return FoldAs<Monoid>(load, labeler, finish);
        };
        return FoldGroups(reduction_, values_.as<const T>(), /*width=*/1, means_, results, fold);
      });
    });
  }

  // After Fold(), the places whose labels occur.
  auto Occupied() const {
    return Compaction(stages_.context(), places_,
                      [terms = tables_[0].terms](int64_t place) { return terms[place] != 0; });
  }

 private:
  template <typename Monoid, typename Load, typename Finish>
  absl::Status FoldAs(Load load, Labeler labeler, Finish finish) const {
    const CpuContext& cpu = stages_.context();
    // Large tables are few, so spare threads split a table's places.
    const int64_t parts = std::max<int64_t>(
        1, std::min(cpu.pool.threads() / std::ssize(tables_), places_ / CpuContext::kGrain));
    const auto fill = [&](int64_t task, int64_t end) {
      for (; task < end; ++task) {
        const auto [i, part] = std::div(task, parts);
        const Range places = {places_ * part / parts, places_ * (part + 1) / parts};
        const Range stretch = {i * length_, std::min((i + 1) * length_, values_.spec.count())};
        tables_[i].Fill<Monoid>(load, labeler, places, stretch, stages_.meter());
      }
    };
    for (const Table& table : tables_) *table.count_aside = 0;
    cpu.ForEach({0, parts * std::ssize(tables_)}, fill, /*grain=*/1);
    for (const Table& table : tables_) table.FoldWhatIsAside<Monoid>();
    for (const Table& later : std::span(tables_).subspan(1)) {
      RETURN_IF_ERROR(
          stages_.Each(places_, [&](int64_t place) { tables_[0].Merge<Monoid>(later, place); }));
    }
    const auto* const states = static_cast<const Monoid::State*>(tables_[0].states);
    return ForOccupied([&](int64_t place) { finish(states[place], place); });
  }

  template <std::same_as<Least>, typename T>
  absl::Status FoldAs(LoadKey<T> load, Labeler labeler, FinishRow<T> finish) const {
    return FoldAs<FirstLeast<T>>(
        [load](int64_t at, int64_t, int64_t) { return FirstLeast<T>::Load(load, at); }, labeler,
        [results = finish.results](FirstLeast<T>::State state, int64_t place) {
          results[place] = std::bit_cast<T>(state.bits);
        });
  }

  absl::Status ForOccupied(absl::FunctionRef<void(int64_t)> visit) const {
    return stages_.Queue([&] {
      Occupied().VisitChosen([visit](int64_t place, int64_t) { visit(place); });
      return absl::OkStatus();
    });
  }

  Stages<CpuContext>& stages_;
  const Reduce reduction_;
  const View& values_;
  const int64_t places_;
  int64_t length_;
  std::vector<Table> tables_;
  void* means_ = nullptr;
};

// The keys from `least` on have the places of `tables`, and their results those of `totals`.
template <typename T>
absl::Status GroupByKey(const KernelArgs& args, const Tables& tables, T least, const View& totals) {
  const OrderKey<T> base = ToOrderKey(least, false);
  const auto labeler = [&, base](Range some, Label* labels) {
    Vectorized([&] {
      MapRun(args.operands[1].as<const T>() + some.begin, some.size(), labels,
             [base](T key) { return static_cast<Label>(ToOrderKey(key, false) - base); });
    });
  };
  RETURN_IF_ERROR(tables.Fold(labeler, totals.data));

  const auto groups = tables.Occupied();
  *args.results[2].as<int64_t>() = groups.total();
  DispatchBits(totals.spec.dtype, [&]<typename Bits>() {
    groups.VisitChosen([base, keys = args.results[0].as<T>(), results = args.results[1].as<Bits>(),
                        of_place = totals.as<const Bits>()](int64_t place, int64_t group) {
      keys[group] = FromOrderKey<T>(static_cast<OrderKey<T>>(base + place), false);
      results[group] = of_place[place];
    });
  });
  return absl::OkStatus();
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
  RETURN_IF_ERROR(stages.Do(Reduce{Kind::kMin}, {keys}, {least}));
  RETURN_IF_ERROR(stages.Do(Reduce{Kind::kMax}, {keys}, {greatest}));

  return Dispatch<kIntegerKeys>(keys.spec.dtype, [&]<typename T>() -> absl::StatusOr<bool> {
    const int64_t count = keys.spec.count();
    const auto most = static_cast<int64_t>(
        std::min<uint64_t>(kLargestKey<T>, std::numeric_limits<Label>::max() - 1) + 1);
    // While it only measures, one table has as many places as all tables together can have.
    int64_t places = std::max(std::min(2 * count, most),
                              std::min(count / kLeastValuesOfPlace, kMaxTables * most));
    if (stages.running()) {
      const uint64_t span =
          ToOrderKey(*greatest.as<T>(), false) - ToOrderKey(*least.as<T>(), false);
      if (std::cmp_greater_equal(span, std::min(2 * count, most))) return false;
      places = static_cast<int64_t>(span) + 1;
    }
    const Tables tables(stages, op.reduction, args.operands[0], places);
    const View totals = stages.NewArray({args.results[1].spec.dtype, {places}});
    RETURN_IF_ERROR(stages.Queue([&] { return GroupByKey(args, tables, *least.as<T>(), totals); }));
    return true;
  });
}

absl::Status SumInTable(Stages<CpuContext>& stages, const KernelArgs& args) {
  const auto labeler = [&](Range some, Label* labels) {
    std::copy_n(args.operands[1].as<const Label>() + some.begin, some.size(), labels);
  };
  RETURN_IF_ERROR(stages.Queue([&] {
    return Clear(stages.context(), args.results[0].as<char>(), args.results[0].spec.bytes());
  }));
  return Tables(stages, {Kind::kSum}, args.operands[0], args.results[0].spec.count())
      .Fold(labeler, args.results[0].data);
}

}  // namespace gpulane
