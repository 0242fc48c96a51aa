// Five ways to sort one long line, all but one on CUB's radix sort. Each is a class that takes its
// memory from the scratch in Reserve(), which is also how the scratch is sized.
#include "gpu/ops/sort/cuda/one_line.cuh"

#include "gpu/device/cuda/map.cuh"
#include "gpu/ops/gather/pick.cuh"
#include "gpu/ops/sort/cuda/coding.cuh"
#include "gpu/ops/sort/cuda/counting.cuh"
#include "gpu/ops/sort/cuda/floats.cuh"
#include "gpu/ops/sort/cuda/radix.cuh"
#include "gpu/ops/sort/permutation.h"

namespace gpulane {
namespace {

// Past the end, a thread does the last element again.
__device__ int64_t OwnItem(int i, int64_t count) { return min(picks::Own(i), count - 1); }

template <typename T, typename Key, typename Index>
__global__ void NumberKeys(const T* input, Encode<T> encode, int64_t count, Key* keys,
                           Index* offsets) {
  T values[picks::kItems];
#pragma unroll
  for (int i = 0; i < picks::kItems; ++i) values[i] = input[OwnItem(i, count)];
#pragma unroll
  for (int i = 0; i < picks::kItems; ++i) {
    keys[OwnItem(i, count)] = encode(values[i]);
    offsets[OwnItem(i, count)] = OwnItem(i, count);
  }
}

template <typename Index>
__global__ void Permute(const Index* offsets, int64_t count, Permutation results) {
  Index from[picks::kItems];
#pragma unroll
  for (int i = 0; i < picks::kItems; ++i) from[i] = offsets[OwnItem(i, count)];
#pragma unroll
  for (int i = 0; i < picks::kItems; ++i) results.Place(from[i], from[i], OwnItem(i, count));
}

// Any sort. The keys are sorted with their offsets, by which the results are then gathered.
template <typename T, typename Index>
class PairSort {
 public:
  absl::Status Reserve(const CudaContext& cuda, const Sort&, const ArraySpec& keys,
                       ScratchCursor& scratch) {
    const int64_t count = keys.count();
    keys_ = {scratch.Take<Key>(count), scratch.Take<Key>(count)};
    offsets_ = {scratch.Take<Index>(count), scratch.Take<Index>(count)};
    RETURN_IF_ERROR(RadixSortPairs(cuda, workspace_, keys_, offsets_, count, 8 * sizeof(Key)));
    workspace_.data = scratch.Take<char>(workspace_.bytes);
    return absl::OkStatus();
  }

  absl::Status Run(const CudaContext& cuda, const Sort& op, const KernelArgs& args) {
    const View& input = args.operands[0];
    const int64_t count = input.spec.count();
    ASSIGN_OR_RETURN(const auto coding, Coding<T>::For(cuda, op, input, keys_.Current()));
    RETURN_IF_ERROR(Launch(cuda, picks::GridOf(count), NumberKeys<T, Key, Index>, input.as<T>(),
                           Encode<T>{coding}, count, keys_.Current(), offsets_.Current()));
    RETURN_IF_ERROR(RadixSortPairs(cuda, workspace_, keys_, offsets_, count, coding.bits));
    const int64_t results = args.results[0].spec.count();
    return Launch(cuda, picks::GridOf(results), Permute<Index>, offsets_.Current(), results,
                  Permutation(op, args));
  }

 private:
  using Key = Unsigned<std::max(sizeof(T), sizeof(Index))>;

  cub::DoubleBuffer<Key> keys_;
  cub::DoubleBuffer<Index> offsets_;
  Workspace workspace_;
};

// Integer keys alone.
template <typename T>
class IntegerSort {
 public:
  absl::Status Reserve(const CudaContext& cuda, const Sort&, const ArraySpec& keys,
                       ScratchCursor& scratch) {
    // The two ways use the same memory.
    ScratchCursor shared = scratch;
    RETURN_IF_ERROR(RadixSortLine<T>(cuda, direct_, nullptr, nullptr, keys.count()));
    direct_.data = shared.Take<char>(direct_.bytes);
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
    int bits = coding.bits;
    if constexpr (Coding<T>::kIsRanged) {
      ASSIGN_OR_RETURN(const KeyRange range, FindRangeToSort(cuda, input, keys_.Alternate()));
      coding.Narrow(range);
      bits = std::max(range.differing_bits(), 1);
    }
    // Coding takes about as long as one more digit.
    if (!op.descending && CeilDiv(bits, kDigitBits) <= CeilDiv(coding.bits, kDigitBits) + 1) {
      return RadixSortLine(cuda, direct_, input.as<const T>(), output.as<T>(), all.end,
                           /*descending=*/false, bits);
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

// Integer keys with a payload, both of 32 or 64 bits. The payload moves with the keys,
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
  const bool whole = KeysOnly(op, keys, 1);
  const bool bare = whole && operands.size() == 1;
  const int carried = whole && !bare && op.sorted ? SizeOf(operands[1].spec.dtype) : 0;
  const auto with_types = [&]<typename T, typename Index>() {
    if (!bare) return visit(PairSort<T, Index>());
    using OfIntegers = std::conditional_t<sizeof(T) == 1, CountingSort<T>, IntegerSort<T>>;
    return visit(std::conditional_t<kIsInexact<T>, FloatSort<T>, OfIntegers>());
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

absl::Status SortOneLine(Stages<CudaContext>& stages, const Sort& op, const KernelArgs& args) {
  const CudaContext& cuda = stages.context();
  const ArraySpec& keys = args.operands[0].spec;
  return DispatchSort(op, args.operands, [&](auto sort) -> absl::Status {
    ScratchCursor needed;
    RETURN_IF_ERROR(sort.Reserve(cuda, op, keys, needed));
    ScratchCursor scratch(stages.NewTable<char>(needed.used()));
    return stages.Queue([&]() -> absl::Status {
      RETURN_IF_ERROR(sort.Reserve(cuda, op, keys, scratch));
      return sort.Run(cuda, op, args);
    });
  });
}

}  // namespace gpulane
