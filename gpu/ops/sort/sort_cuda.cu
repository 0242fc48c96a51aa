// Four ways to sort lines that do not fit a block, all on CUB's radix sort. Each is a class that
// takes its memory from the scratch in Reserve(), which is also how the scratch is sized.
#include <bit>
#include <optional>

#include "gpu/array/order_key.h"
#include "gpu/device/cuda/map.cuh"
#include "gpu/ops/sort/floats.cuh"
#include "gpu/ops/sort/key_range.h"
#include "gpu/ops/sort/permutation.h"
#include "gpu/ops/sort/radix.cuh"
#include "gpu/ops/sort/ranks.cuh"
#include "gpu/ops/sort/rows.cuh"
#include "gpu/ops/sort/select.cuh"

namespace gpulane {
namespace {

// Turns elements into unsigned keys that ascend in the order asked for, and back.
template <typename T>
struct Coding {
  // Wide integers are counted from the first in that order, so that only `bits` need sorting.
  static constexpr bool kIsRanged = std::is_integral_v<T> && sizeof(T) >= 4;

  void Narrow(KeyRange range) {
    base = static_cast<OrderKey<T>>(descending ? ~range.high : range.low);
    bits = std::max(1, std::bit_width(range.span()));
  }

  bool descending;
  OrderKey<T> base = 0;
  int bits = 8 * sizeof(T);
};

template <typename T>
struct Encode {
  Coding<T> coding;
  __device__ OrderKey<T> operator()(T value) const {
    return ToOrderKey(value, coding.descending) - coding.base;
  }
};

template <typename T>
struct Decode {
  Coding<T> coding;
  __device__ T operator()(OrderKey<T> key) const {
    return FromOrderKey<T>(key + coding.base, coding.descending);
  }
};

// The kernels around a sort take this many elements a thread, to keep enough loads in flight.
constexpr int kItems = 4;
constexpr int kThreads = 256;

Grid GridOfItems(int64_t count) { return {CeilDiv(count, kItems * kThreads), dim3(kThreads)}; }

// This thread's i-th element. Past the end, it does the last one again.
__device__ int64_t OwnItem(int i, int64_t count) {
  return min((int64_t{blockIdx.x} * kItems + i) * kThreads + threadIdx.x, count - 1);
}

// Of all elements, or of those at the offsets in `chosen`.
template <typename T, typename Key, typename Index>
__global__ void NumberKeys(const T* input, const int64_t* chosen, Encode<T> encode, int64_t count,
                           Key* keys, Index* offsets) {
  Index from[kItems];
  T values[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    from[i] = chosen != nullptr ? chosen[OwnItem(i, count)] : OwnItem(i, count);
    values[i] = input[from[i]];
  }
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    keys[OwnItem(i, count)] = encode(values[i]);
    offsets[OwnItem(i, count)] = from[i];
  }
}

// Replaces each key with the number of the line that its element lies in.
template <typename Key, typename Index>
__global__ void NumberLines(const Index* offsets, Index length, Index inner, int64_t count,
                            Key* keys) {
  const int64_t i = ThreadIndex();
  if (i < count) keys[i] = offsets[i] / inner / length * inner + offsets[i] % inner;
}

// `offsets` holds the lines one after another, `sorted` of each, and the results have the first
// `kept` of those. A thread writes one offset of the results.
template <typename Index>
__global__ void Permute(const Index* offsets, Index length, Index inner, Index sorted, Index kept,
                        int64_t count, Permutation results) {
  if (ThreadIndex() >= count) return;
  const Index to = ThreadIndex();
  const Index line = to / inner / kept * inner + to % inner;
  const Index from = offsets[line * sorted + to / inner % kept];
  results.Place(from, from / inner % length, to);
}

// The same for one line.
template <typename Index>
__global__ void PermuteLine(const Index* offsets, int64_t count, Permutation results) {
  Index from[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) from[i] = offsets[OwnItem(i, count)];
#pragma unroll
  for (int i = 0; i < kItems; ++i) results.Place(from[i], from[i], OwnItem(i, count));
}

// Any sort. All elements, or for a small top k those that a Selection finds, are sorted together by
// key, with their offsets, and then stably by line. That is as fast for many short lines as for a
// few long ones.
template <typename T, typename Index>
class PairSort {
 public:
  absl::Status Reserve(const CudaContext& cuda, const Sort& op, const ArraySpec& keys,
                       ScratchCursor& scratch) {
    layout_ = LayoutAround(keys, op.axis);
    if (Selection::Pays(layout_, op.top)) selection_.emplace(layout_, op.top, scratch);
    sorted_ = selection_ ? op.top : layout_.length;
    const int64_t count = layout_.lines() * sorted_;
    keys_ = {scratch.Take<Key>(count), scratch.Take<Key>(count)};
    offsets_ = {scratch.Take<Index>(count), scratch.Take<Index>(count)};
    RETURN_IF_ERROR(RadixSortPairs(cuda, workspace_, keys_, offsets_, count, 8 * sizeof(Key)));
    workspace_.data = scratch.Take<char>(workspace_.bytes);
    return absl::OkStatus();
  }

  absl::Status Run(const CudaContext& cuda, const Sort& op, const KernelArgs& args) {
    const int64_t* chosen = nullptr;
    Coding<T> coding{op.descending};
    if (selection_) {
      ASSIGN_OR_RETURN(chosen, selection_->Run(cuda, args.operands[0], op.descending));
    } else if (Coding<T>::kIsRanged) {
      ASSIGN_OR_RETURN(const KeyRange range, FindRange(cuda, args.operands[0], keys_.Current()));
      coding.Narrow(range);
    }
    const int64_t count = layout_.lines() * sorted_;
    RETURN_IF_ERROR(Launch(cuda, GridOfItems(count), NumberKeys<T, Key, Index>,
                           args.operands[0].as<T>(), chosen, Encode<T>{coding}, count,
                           keys_.Current(), offsets_.Current()));
    RETURN_IF_ERROR(RadixSortPairs(cuda, workspace_, keys_, offsets_, count, coding.bits));
    const int64_t results = args.results[0].spec.count();
    const uint64_t lines = layout_.lines();
    if (lines == 1)
      return Launch(cuda, GridOfItems(results), PermuteLine<Index>, offsets_.Current(), results,
                    Permutation(op, args));
    RETURN_IF_ERROR(Launch(cuda, GridFor(count), NumberLines<Key, Index>, offsets_.Current(),
                           layout_.length, layout_.inner, count, keys_.Current()));
    RETURN_IF_ERROR(
        RadixSortPairs(cuda, workspace_, keys_, offsets_, count, std::bit_width(lines - 1)));
    return Launch(cuda, GridFor(results), Permute<Index>, offsets_.Current(), layout_.length,
                  layout_.inner, sorted_, results / layout_.lines(), results,
                  Permutation(op, args));
  }

 private:
  using Key = Unsigned<std::max(sizeof(T), sizeof(Index))>;

  AxisLayout layout_;
  std::optional<Selection> selection_;
  int64_t sorted_ = 0;
  cub::DoubleBuffer<Key> keys_;
  cub::DoubleBuffer<Index> offsets_;
  Workspace workspace_;
};

// One line of integer keys.
template <typename T>
class IntegerSort {
 public:
  absl::Status Reserve(const CudaContext& cuda, const Sort&, const ArraySpec& keys,
                       ScratchCursor& scratch) {
    // The two ways use the same memory.
    ScratchCursor shared = scratch;
    if constexpr (Coding<T>::kIsRanged) {
      RETURN_IF_ERROR(RadixSortLine<T>(cuda, direct_, nullptr, nullptr, keys.count()));
      direct_.data = shared.Take<char>(direct_.bytes);
    }
    keys_ = {nullptr, scratch.Take<OrderKey<T>>(keys.count())};
    RETURN_IF_ERROR(RadixSortKeys(cuda, workspace_, keys_, keys.count(), 8 * sizeof(T)));
    workspace_.data = scratch.Take<char>(workspace_.bytes);
    if (shared.used() > scratch.used()) scratch = shared;
    return absl::OkStatus();
  }

  absl::Status Run(const CudaContext& cuda, const Sort& op, const KernelArgs& args) {
    const View& input = args.operands[0];
    const View& output = args.results[0];
    const Range all{0, input.spec.count()};
    Coding<T> coding{op.descending};
    if constexpr (Coding<T>::kIsRanged) {
      ASSIGN_OR_RETURN(const KeyRange range, FindRange(cuda, input, keys_.Alternate()));
      coding.Narrow(range);
      // Coding takes about as long as one more digit.
      const int bits = std::max(range.differing_bits(), 1);
      if (!op.descending && CeilDiv(bits, kDigitBits) <= CeilDiv(coding.bits, kDigitBits) + 1) {
        return RadixSortLine(cuda, direct_, input.as<const T>(), output.as<T>(), all.end,
                             /*descending=*/false, bits);
      }
    }
    keys_.d_buffers[0] = output.as<OrderKey<T>>();
    RETURN_IF_ERROR(Map(cuda, input.as<const T>(), keys_.Current(), all, Encode<T>{coding}));
    RETURN_IF_ERROR(RadixSortKeys(cuda, workspace_, keys_, all.end, coding.bits));
    return Map(cuda, keys_.Current(), output.as<T>(), all, Decode<T>{coding});
  }

 private:
  static constexpr int kDigitBits = 8;

  Workspace direct_;
  cub::DoubleBuffer<OrderKey<T>> keys_;
  Workspace workspace_;
};

// One line of integer keys with a payload, both of 32 or 64 bits. The payload moves with the keys,
// which is far quicker than gathering it afterwards.
template <typename T, typename Payload>
class PayloadSort {
 public:
  absl::Status Reserve(const CudaContext& cuda, const Sort&, const ArraySpec& keys,
                       ScratchCursor& scratch) {
    encoded_ = scratch.Take<Key>(keys.count());
    RETURN_IF_ERROR((RadixSortPairs<Key, Payload>(cuda, workspace_, nullptr, nullptr, nullptr,
                                                  nullptr, keys.count(), {0, kBits})));
    workspace_.data = scratch.Take<char>(workspace_.bytes);
    return absl::OkStatus();
  }

  absl::Status Run(const CudaContext& cuda, const Sort& op, const KernelArgs& args) {
    const Range all{0, args.operands[0].spec.count()};
    const Range bits = op.key_bits.value_or(Range{0, kBits});
    const auto sort = [&](const Key* keys) {
      return RadixSortPairs(cuda, workspace_, keys, args.results[0].as<Key>(),
                            args.operands[1].as<const Payload>(), args.results[1].as<Payload>(),
                            all.end, bits);
    };
    // Keys of one sign ascend as their bits do.
    if (!op.descending && (std::is_unsigned_v<T> || bits.end < kBits))
      return sort(args.operands[0].as<Key>());
    RETURN_IF_ERROR(
        Map(cuda, args.operands[0].as<const T>(), encoded_, all, Encode<T>{{op.descending}}));
    RETURN_IF_ERROR(sort(encoded_));
    return Map(cuda, args.results[0].as<Key>(), args.results[0].as<T>(), all,
               Decode<T>{{op.descending}});
  }

 private:
  using Key = OrderKey<T>;
  static constexpr int kBits = 8 * sizeof(T);

  Key* encoded_ = nullptr;
  Workspace workspace_;
};

// Calls visit() with the way that suits the request.
template <typename Visitor>
absl::Status DispatchSort(const Sort& op, const auto& operands, Visitor visit) {
  const ArraySpec& keys = operands[0].spec;
  const bool whole = KeysOnly(op, keys, 1) && LayoutAround(keys, op.axis).length == keys.count();
  const bool bare = whole && operands.size() == 1;
  const int carried = whole && !bare && op.sorted ? SizeOf(operands[1].spec.dtype) : 0;
  const auto with_types = [&]<typename T, typename Index>() {
    if (!bare) return visit(PairSort<T, Index>());
    return visit(std::conditional_t<kIsInexact<T>, FloatSort<T>, IntegerSort<T>>());
  };
  return Dispatch<kOrderedTypes>(keys.dtype, [&]<typename T>() {
    if constexpr (std::is_integral_v<T> && sizeof(T) >= 4) {
      if (carried == 4) return visit(PayloadSort<T, uint32_t>());
      if (carried == 8) return visit(PayloadSort<T, uint64_t>());
    }
    return keys.count() <= std::numeric_limits<uint32_t>::max()
               ? with_types.template operator()<T, uint32_t>()
               : with_types.template operator()<T, uint64_t>();
  });
}

}  // namespace

absl::StatusOr<Method> Sort::Choose(const CudaContext& cuda, Operands operands) const {
  const ArraySpec& keys = operands[0].spec;
  if (SortsByRanks(LayoutAround(keys, axis))) {
    const int64_t bytes = RanksScratchBytes(keys);
    return Method{.algorithm = "ranks",
                  .cost = Cost::Passes(kSortPasses),
                  .scratch_bytes = bytes,
                  .mappable = bytes == 0};
  }
  if (SortsInBlock(keys, LayoutAround(keys, axis)))
    return Method{"bitonic", Cost::Passes(kSortPasses)};
  ScratchCursor scratch;
  RETURN_IF_ERROR(DispatchSort(
      *this, operands, [&](auto sort) { return sort.Reserve(cuda, *this, keys, scratch); }));
  const bool selects = Selection::Pays(LayoutAround(keys, axis), top);
  return Method{selects ? "radix-select" : "radix", Cost::Passes(kSortPasses), scratch.used()};
}

absl::Status Sort::Run(const CudaContext& cuda, const KernelArgs& args) const {
  const ArraySpec& keys = args.operands[0].spec;
  if (SortsByRanks(LayoutAround(keys, axis))) return SortByRanks(cuda, *this, args);
  if (SortsInBlock(keys, LayoutAround(keys, axis))) return SortInBlocks(cuda, *this, args);
  return DispatchSort(*this, args.operands, [&](auto sort) -> absl::Status {
    ScratchCursor scratch(args.scratch);
    RETURN_IF_ERROR(sort.Reserve(cuda, *this, keys, scratch));
    return sort.Run(cuda, *this, args);
  });
}

}  // namespace gpulane
