// Each key in the range has a word in a table, and each value goes there by an atomic sum or
// maximum. If the range is narrow, a block first gathers much of that table in shared memory.
#include "gpu/ops/groups/atomics.cuh"

#include "gpu/array/order_key.h"
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/groups/peers.cuh"
#include "gpu/ops/monoids.h"

namespace gpulane {
namespace by_atomics {

using Kind = Reduce::Kind;
using Word = unsigned long long;

constexpr int kThreads = 256;
constexpr int kItems = 4;
// Blocks with a table fill a multiprocessor each, and are about as many as a large GPU has of
// those.
constexpr int kThreadsWithTable = 1024;
constexpr int kBlocksWithTable = 128;

struct Largest {
  __device__ static Word Combine(Word a, Word b) { return max(a, b); }
};

// Turns values into words and back. An empty group's word is 0, and of extremes the largest wins.
template <typename T>
struct Coding {
  __device__ bool adds() const { return kind == Kind::kSum || kind == Kind::kMean; }

  __device__ Word WordOf(T value) const {
    if constexpr (kIsInexact<T>) {
      if (IsNan(value)) return skip_nan ? 0 : kLargestKey<T>;
      // Its order key is that of 0.0, and the one below that is free.
      if (std::bit_cast<OrderKey<T>>(value) == kSignBit<T>)
        return kind == Kind::kMax ? kSignBit<T> - 1 : kSignBit<T>;
    } else {
      if (adds()) return Convert<uint64_t>(value);
    }
    return ToOrderKey(value, kind == Kind::kMin);
  }

  Kind kind;
  bool skip_nan;
};

struct Table {
  // The order key of the first place.
  uint64_t base;
  Word* words;
  // Only for a mean.
  Word* counts;
  uint8_t* seen;
};

template <typename T>
__device__ void LoadPlaces(const void* keys, uint64_t base, const int64_t (&positions)[kItems],
                           Word (&places)[kItems]) {
#pragma unroll
  for (int i = 0; i < kItems; ++i)
    places[i] = ToOrderKey(static_cast<const T*>(keys)[positions[i]], false) - base;
}

// The keys have at least 16 bits.
__device__ void LoadPlaces(const void* keys, ElementType type, uint64_t base,
                           const int64_t (&positions)[kItems], Word (&places)[kItems]) {
  const auto load = [&]<typename Bits>(Bits) {
    type.kind == TypeKind::kSigned
        ? LoadPlaces<std::make_signed_t<Bits>>(keys, base, positions, places)
        : LoadPlaces<Bits>(keys, base, positions, places);
  };
  type.size == 8 ? load(uint64_t{}) : type.size == 4 ? load(uint32_t{}) : load(uint16_t{});
}

// The first `own_places` have words in shared memory, and then counts if the table has those.
template <typename T>
__global__ void __launch_bounds__(kThreadsWithTable)
    Fill(const void* keys, ElementType key_type, const T* values, int64_t count, Coding<T> coding,
         Table table, unsigned own_places) {
  Word* const own_words = SharedMemory<Word>();
  auto* const own_counts = reinterpret_cast<unsigned*>(own_words + own_places);
  const bool counts = table.counts != nullptr;
  const auto add = [&](Word* to, Word word) {
    coding.adds() ? atomicAdd(to, word) : atomicMax(to, word);
  };
  for (unsigned place = threadIdx.x; place < own_places; place += blockDim.x) {
    own_words[place] = 0;
    if (counts) own_counts[place] = 0;
  }
  __syncthreads();

  const int tile = blockDim.x * kItems;
  for (int64_t begin = int64_t{blockIdx.x} * tile; begin < count;
       begin += int64_t{gridDim.x} * tile) {
    const auto own = [&](int i) { return begin + i * blockDim.x + threadIdx.x; };
    int64_t positions[kItems];
    Word places[kItems];
    Word words[kItems];
    uint8_t seen[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) positions[i] = min(own(i), count - 1);
    LoadPlaces(keys, key_type, table.base, positions, places);
#pragma unroll
    for (int i = 0; i < kItems; ++i) words[i] = coding.WordOf(values[positions[i]]);
#pragma unroll
    for (int i = 0; i < kItems; ++i) seen[i] = table.seen[places[i]];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const bool inside = own(i) < count;
      Word word = inside ? words[i] : 0;
      unsigned peers = 1U << threadIdx.x % kWarp;
      // Atomics on one address take turns, so a key that is common in this warp is folded first.
      if (__any_sync(~0U, places[i] == __shfl_xor_sync(~0U, places[i], 1))) {
        peers = __match_any_sync(~0U, places[i]);
        word = coding.adds() ? FoldPeers<Sum<Word>>(word, peers) : FoldPeers<Largest>(word, peers);
      }
      const unsigned counted = __popc(peers & __ballot_sync(~0U, inside));
      if (!inside || !IsFirstOf(peers)) continue;
      if (seen[i] == 0) table.seen[places[i]] = 1;
      if (places[i] < own_places) {
        if (counts) atomicAdd(&own_counts[places[i]], counted);
        add(&own_words[places[i]], word);
      } else {
        if (counts) atomicAdd(&table.counts[places[i]], Word{counted});
        add(&table.words[places[i]], word);
      }
    }
  }

  __syncthreads();
  for (unsigned place = threadIdx.x; place < own_places; place += blockDim.x) {
    if (counts && own_counts[place] != 0) atomicAdd(&table.counts[place], Word{own_counts[place]});
    if (own_words[place] != 0) add(&table.words[place], own_words[place]);
  }
}

template <typename T>
absl::Status LaunchFill(const CudaContext& cuda, const View& keys, const T* values,
                        Coding<T> coding, const Table& table, int64_t places) {
  const int64_t count = keys.spec.count();
  const int bytes_of_place = sizeof(Word) + (table.counts != nullptr ? sizeof(unsigned) : 0);
  const int64_t own = std::min<int64_t>(places, cuda.max_shared_bytes * 7 / 8 / bytes_of_place);
  // It has to catch many of the values, and far more than it takes atomics to merge.
  const bool pays = 3 * own >= places && count >= 2 * kBlocksWithTable * places;
  const Grid grid =
      pays ? Grid{kBlocksWithTable, dim3(kThreadsWithTable), static_cast<int>(own * bytes_of_place)}
           : GridFor(CeilDiv(count, kItems), kThreads);
  return Launch(cuda, grid, Fill<T>, keys.data, ElementType::Of(keys.spec.dtype), values, count,
                coding, table, static_cast<unsigned>(pays ? own : 0));
}

template <typename T>
struct Finish {
  __device__ void operator()(int64_t place) const {
    const int64_t output = outputs[place];
    if (output < 0) return;
    const Word word = table.words[place];
    if (kind == Kind::kSum) {
      static_cast<Word*>(results)[output] = word;
    } else if (kind == Kind::kMean) {
      const double sum = std::is_signed_v<T> ? static_cast<double>(static_cast<int64_t>(word))
                                             : static_cast<double>(word);
      static_cast<double*>(results)[output] = sum / static_cast<double>(table.counts[place]);
    } else {
      static_cast<T*>(results)[output] =
          FromOrderKey<T>(static_cast<OrderKey<T>>(word), kind == Kind::kMin);
    }
  }

  Kind kind;
  Table table;
  const int64_t* outputs;
  void* results;
};

}  // namespace by_atomics

bool IsExactInAnyOrder(const Reduce& reduction, const ArraySpec& values) {
  using Kind = Reduce::Kind;
  if (reduction.kind == Kind::kMin || reduction.kind == Kind::kMax) return true;
  const bool never_wraps = SizeOf(values.dtype) <= 4 && values.count() < int64_t{1} << 32;
  return !IsInexact(values.dtype) &&
         (reduction.kind == Kind::kSum || (reduction.kind == Kind::kMean && never_wraps));
}

absl::Status GroupByAtomics(Stages<CudaContext>& stages, const ReduceGroups& op,
                            const KernelArgs& args, KeyRange range) {
  using by_atomics::Word;
  const CudaContext& cuda = stages.context();
  const View& values = args.operands[0];
  const View& keys = args.operands[1];
  const Reduce::Kind kind = op.reduction.kind;
  const auto places = static_cast<int64_t>(range.span()) + 1;
  const int64_t words = (kind == Reduce::Kind::kMean ? 2 : 1) * places;
  const View seen = stages.NewArray({DType::kUint8, {places}});
  const View outputs = stages.NewArray({DType::kInt64, {places}});
  by_atomics::Table table{range.low, stages.NewTable<Word>(words), nullptr, seen.as<uint8_t>()};

  return Dispatch<kOrderedTypes>(values.spec.dtype, [&]<typename T>() -> absl::Status {
    RETURN_IF_ERROR(stages.Queue([&]() -> absl::Status {
      if (words > places) table.counts = table.words + places;
      RETURN_IF_ERROR(Clear(cuda, table.words, words));
      RETURN_IF_ERROR(Clear(cuda, table.seen, places));
      return by_atomics::LaunchFill<T>(cuda, keys, values.as<const T>(),
                                       {kind, op.reduction.skip_nan}, table, places);
    }));
    RETURN_IF_ERROR(NumberKeys(stages, args, range.low, seen, outputs));
    return stages.Each(
        places, by_atomics::Finish<T>{kind, table, outputs.as<int64_t>(), args.results[1].data});
  });
}

}  // namespace gpulane
