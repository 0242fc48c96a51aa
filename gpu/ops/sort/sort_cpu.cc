// Each line along the axis is packed into unsigned integers and sorted by Highway's VQSort. That
// is not stable, so either ties cannot be told apart or the position is part of the integer.
#include <algorithm>
#include <atomic>
#include <limits>
#include <optional>

#include "gpu/array/order_key.h"
#include "gpu/device/cpu/context.h"
#include "gpu/device/cpu/vectors.h"
#include "gpu/ops/sort/permutation.h"
#include "hwy/contrib/sort/vqsort.h"

namespace gpulane {
namespace {

// The elements at offsets first, first + stride, and so on.
struct Line {
  int64_t first;
  int64_t stride;
  int64_t length;

  int64_t operator[](int64_t position) const { return first + position * stride; }
};

// VQSort starts at 16 bits.
template <typename T>
using BareItem = Unsigned<std::max<int>(2, sizeof(T))>;

// Calls body(i) for each i below `count`. A short line is not worth a word with the pool.
template <typename Body>
void ForEachItem(const CpuContext& cpu, int64_t count, Body body) {
  const auto run = [&](int64_t i, int64_t end) __attribute__((flatten)) {
    // A copy of its own cannot change with what it writes, so it stays in registers.
    for (const Body own = body; i < end; ++i) own(i);
  };
  count > CpuContext::kGrain ? cpu.ForEach({0, count}, run) : run(0, count);
}

// Whether no element from `begin` to `end` belongs before its predecessor.
template <typename T>
bool Ascends(const T* input, Line line, bool descending, int64_t begin, int64_t end) {
  constexpr int64_t kStep = 64;
  const auto falls = [descending](T before, T element) -> bool {
    if constexpr (std::is_floating_point_v<T>) {
      // They compare in fewer steps than their keys take.
      const T sign = descending ? -1 : 1;
      return !(sign * before <= sign * element) & !IsNan(element);
    } else {
      return ToOrderKey(element, descending) < ToOrderKey(before, descending);
    }
  };
  // Most lines show in their first few elements that they do not.
  const auto any_falls = [&](int64_t from, int64_t to) {
    while (from < to && !falls(input[line[from - 1]], input[line[from]])) ++from;
    return from < to;
  };
  if (line.stride != 1 || end - begin < 2 * kStep) return !any_falls(begin, end);
  const int64_t odd = (end - begin) % kStep;
  OrderKey<T> fell = any_falls(begin, begin + odd);
  Vectorized([&, falls] {
    for (const T* at = input + line[begin + odd]; at != input + line[end] && !fell; at += kStep) {
      OrderKey<T> any = 0;
      for (int i = 0; i < kStep; ++i) any |= falls(at[i - 1], at[i]);
      fell = any;
    }
  });
  return !fell;
}

template <typename T>
bool IsInOrder(const CpuContext& cpu, const T* input, Line line, bool descending) {
  std::atomic<bool> in_order =
      Ascends(input, line, descending, 1, std::min(line.length, CpuContext::kGrain));
  if (in_order && line.length > CpuContext::kGrain) {
    cpu.ForEach({CpuContext::kGrain, line.length}, [&](int64_t begin, int64_t end) {
      if (!Ascends(input, line, descending, begin, end))
        in_order.store(false, std::memory_order_relaxed);
    });
  }
  return in_order;
}

// A long line is split at its median until each of `threads` has a piece.
template <typename Item>
void SortItems(const CpuContext& cpu, Item* items, int64_t count, int threads) {
  if (threads == 1 || count < 2 * CpuContext::kGrain)
    return hwy::VQSort(items, count, hwy::SortAscending());
  const int lower_threads = threads / 2;
  const int64_t lower = count / threads * lower_threads;
  hwy::VQSelect(items, count, lower, hwy::SortAscending());
  cpu.pool.ParallelFor(2, 1, [&](int64_t side, int64_t end) {
    for (; side < end; ++side) {
      side == 0 ? SortItems(cpu, items, lower, lower_threads)
                : SortItems(cpu, items + lower, count - lower, threads - lower_threads);
    }
  });
}

template <typename T>
void SortKeys(const CpuContext& cpu, const T* input, T* output, Line line, bool descending,
              BareItem<T>* items) {
  ForEachItem(cpu, line.length,
              [=](int64_t i) { items[i] = ToOrderKey(input[line[i]], descending); });
  SortItems(cpu, items, line.length, cpu.pool.threads());
  ForEachItem(cpu, line.length,
              [=](int64_t i) { output[line[i]] = FromOrderKey<T>(items[i], descending); });

  if constexpr (kIsInexact<T>) {
    // Zeros and NaNs get their own bits back, in their first order.
    for (const float tied : {0.0F, std::numeric_limits<float>::quiet_NaN()}) {
      const auto key = ToOrderKey(Convert<T>(tied), descending);
      auto [next, end] = std::equal_range(items, items + line.length, key);
      for (int64_t i = 0; next != end; ++i) {
        const T value = input[line[i]];
        if (ToOrderKey(value, descending) == key) output[line[next++ - items]] = value;
      }
    }
  }
}

uint64_t Pack(uint64_t key, uint64_t position, uint64_t*) { return key << 32 | position; }
hwy::uint128_t Pack(uint64_t key, uint64_t position, hwy::uint128_t*) { return {position, key}; }
int64_t PositionIn(uint64_t item) { return static_cast<uint32_t>(item); }
int64_t PositionIn(hwy::uint128_t item) { return static_cast<int64_t>(item.lo); }

// Leaves items of which the first `kept` of the line are some, and gives their number. Few elements
// are less than all that were kept so far, so the others need not be stored.
template <typename T, typename Item>
int64_t Sieve(const T* input, Line line, int64_t kept, int64_t room, bool descending, Item* items) {
  int64_t count = 0;
  std::optional<OrderKey<T>> bound;
  for (int64_t i = 0; i < line.length; ++i) {
    const OrderKey<T> key = ToOrderKey(input[line[i]], descending);
    if (bound && key >= *bound) continue;
    items[count++] = Pack(key, i, items);
    if (count < room) continue;
    hwy::VQSelect(items, count, kept, hwy::SortAscending());
    count = kept + 1;
    bound = ToOrderKey(input[line[PositionIn(items[kept])]], descending);
  }
  return count;
}

template <typename T, typename Item>
void SortPairs(const CpuContext& cpu, const T* input, const Permutation& results, Line line,
               Line kept, bool descending, Item* items) {
  int64_t count = line.length;
  if (const int64_t room = std::max<int64_t>(4 * kept.length, 256); 4 * room <= count) {
    count = Sieve(input, line, kept.length, room, descending, items);
  } else {
    ForEachItem(cpu, count, [=](int64_t i) {
      items[i] = Pack(ToOrderKey(input[line[i]], descending), i, items);
    });
  }
  if (kept.length < count) hwy::VQSelect(items, count, kept.length, hwy::SortAscending());
  SortItems(cpu, items, kept.length, cpu.pool.threads());
  ForEachItem(cpu, kept.length, [=](int64_t i) {
    const int64_t position = PositionIn(items[i]);
    results.Place(line[position], position, kept[i]);
  });
}

// Bytes of scratch for each element.
int ItemBytes(const Sort& op, const ArraySpec& keys, size_t operands) {
  const int width = SizeOf(keys.dtype);
  if (KeysOnly(op, keys, operands)) return std::max(2, width);
  return width <= 4 && LayoutAround(keys, op.axis).length <= int64_t{1} << 32 ? 8 : 16;
}

}  // namespace

absl::StatusOr<Method> Sort::Choose(const CpuContext&, Operands operands) const {
  const ArraySpec& keys = operands[0].spec;
  return Method{"vqsort", Cost::Passes(kSortPasses),
                keys.count() * ItemBytes(*this, keys, operands.size())};
}

absl::Status Sort::Run(const CpuContext& cpu, const KernelArgs& args) const {
  const ArraySpec& keys = args.operands[0].spec;
  const AxisLayout layout = LayoutAround(keys, axis);
  const AxisLayout result = LayoutAround(args.results[0].spec, axis);
  const bool keys_only = KeysOnly(*this, keys, args.operands.size());
  const int item_bytes = ItemBytes(*this, keys, args.operands.size());
  const Permutation results(*this, args);

  const auto sort_line = [&]<typename T>(const T* input, int64_t index, void* items) {
    const Line line{layout.LineStart(index), layout.inner, layout.length};
    const Line kept{result.LineStart(index), result.inner, result.length};
    const bool in_order = IsInOrder(cpu, input, line, descending);
    if (in_order && keys_only && line.stride == 1) {
      cpu.ForEach({line[0], line[line.length]}, [&](int64_t begin, int64_t end) {
        std::copy(input + begin, input + end, args.results[0].as<T>() + begin);
      });
    } else if (in_order) {
      ForEachItem(cpu, kept.length, [=](int64_t i) { results.Place(line[i], i, kept[i]); });
    } else if (keys_only) {
      SortKeys(cpu, input, args.results[0].as<T>(), line, descending,
               static_cast<BareItem<T>*>(items));
    } else if (item_bytes == 8) {
      SortPairs(cpu, input, results, line, kept, descending, static_cast<uint64_t*>(items));
    } else {
      SortPairs(cpu, input, results, line, kept, descending, static_cast<hwy::uint128_t*>(items));
    }
  };
  cpu.pool.ParallelFor(layout.lines(), CeilDiv(CpuContext::kGrain / 4, layout.length),
                       [&](int64_t begin, int64_t end) {
                         // One line after another uses the same memory, which stays in the cache.
                         void* const items =
                             static_cast<char*>(args.scratch) + begin * layout.length * item_bytes;
                         Dispatch<kOrderedTypes>(keys.dtype, [&]<typename T>() {
                           for (int64_t i = begin; i < end; ++i)
                             sort_line(args.operands[0].as<T>(), i, items);
                         });
                       });
  return absl::OkStatus();
}

}  // namespace gpulane
