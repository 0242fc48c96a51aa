// A table has a slot for each of 1,024 neighbouring keys, which are called a bucket. If there are
// several buckets, the values are first sorted by those, which takes fewer digits than by their
// keys. Each warp then folds a piece of one bucket into a table of its own in shared memory, 32
// values at a time and in a fixed order. Last, each bucket's tables are folded together.
#include "gpu/ops/groups/cuda/tables.cuh"

#include "gpu/device/cuda/map.cuh"
#include "gpu/ops/groups/by_sorting.h"
#include "gpu/ops/groups/cuda/keys.cuh"
#include "gpu/ops/groups/cuda/peers.cuh"
#include "gpu/ops/segment/segment_tree.h"

namespace gpulane {
namespace {

constexpr int kThreads = 256;
// The values that a warp has in flight.
constexpr int kBatch = 8;

// Keys in the order of their buckets. They are cut into pieces where a bucket ends, and at each
// multiple of `share`, so that no piece is long however uneven the buckets are.
struct Pieces {
  struct Bucket {
    int64_t begin;
    int64_t first_piece;
  };
  struct Piece {
    int64_t bucket;
    Range positions;
  };

  // It may be empty.
  __device__ Piece At(int64_t piece) const {
    int64_t bucket = 0;
    for (int64_t last = bucket_count - 1; bucket < last;) {
      const int64_t middle = (bucket + last + 1) / 2;
      buckets[middle].first_piece <= piece ? bucket = middle : last = middle - 1;
    }
    const int64_t begin = max(buckets[bucket].begin, (piece - bucket) * share);
    return {bucket, {begin, min(buckets[bucket + 1].begin, (piece - bucket + 1) * share)}};
  }

  int64_t size() const { return bucket_count + count / share; }

  // The places are the slots of all buckets.
  PlacesOfKeys keys;
  int64_t count;
  int64_t share;
  int64_t bucket_count;
  // One more marks the end.
  Bucket* buckets;
};

struct FindBucket {
  __device__ void operator()(int64_t bucket) const {
    int64_t begin = 0;
    for (int64_t end = pieces.count; begin < end;) {
      const int64_t middle = (begin + end) / 2;
      pieces.keys.At(middle) / kSlots < bucket ? begin = middle + 1 : end = middle;
    }
    pieces.buckets[bucket] = {begin, bucket + begin / pieces.share};
  }

  Pieces pieces;
};

// A block for each piece.
template <typename T>
__global__ void __launch_bounds__(kThreads) MarkKeys(Pieces pieces, uint8_t* seen) {
  __shared__ unsigned counts[kSlots];
  for (int slot = threadIdx.x; slot < kSlots; slot += kThreads) counts[slot] = 0;
  __syncthreads();
  const auto [bucket, positions] = pieces.At(blockIdx.x);
  ForOwnElements(static_cast<const T*>(pieces.keys.data) + positions.begin, positions.size(),
                 [&](T key) { atomicAdd(&counts[pieces.keys.PlaceOf(key) % kSlots], 1); });
  __syncthreads();
  for (int slot = threadIdx.x; slot < kSlots; slot += kThreads) {
    if (counts[slot] != 0) seen[bucket * kSlots + slot] = 1;
  }
}

// `outputs` comes with the number of keys before each place.
template <typename T>
struct NumberKey {
  __device__ void operator()(int64_t place) const {
    const int64_t before = outputs[place];
    if (place == places - 1) *count = before + seen[place];
    if (seen[place] == 0) return void(outputs[place] = -1);
    distinct[before] = FromOrderKey<T>(base + place, false);
  }

  uint64_t base;
  int64_t places;
  const uint8_t* seen;
  int64_t* outputs;
  T* distinct;
  int64_t* count;
};

struct NumberBin {
  __device__ void operator()(int64_t place) const { outputs[place] = place < bins ? place : -1; }

  int64_t bins;
  int64_t* outputs;
};

template <typename Monoid, typename Load>
__global__ void __launch_bounds__(kWarp)
    FoldPiece(Pieces pieces, const int64_t* outputs, Load load, typename Monoid::State* tables) {
  using State = Monoid::State;
  __shared__ State table[kSlots];
  for (int slot = threadIdx.x; slot < kSlots; slot += kWarp) table[slot] = Monoid::Identity();
  __syncwarp();
  const auto [bucket, range] = pieces.At(blockIdx.x);
  outputs += bucket * kSlots;
  for (int64_t first = range.begin; first < range.end; first += kBatch * kWarp) {
    int64_t positions[kBatch];
    unsigned slots[kBatch];
    State own[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i)
      positions[i] = min(first + i * kWarp + threadIdx.x, range.end - 1);
    pieces.keys.Load(positions, slots);
#pragma unroll
    for (unsigned& slot : slots) slot %= kSlots;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) own[i] = load(positions[i], positions[i], outputs[slots[i]]);
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const bool inside = first + i * kWarp + threadIdx.x < range.end;
      const unsigned peers = cub::MatchAny<kSlotBits>(slots[i]);
      const State all = FoldPeers<Monoid>(inside ? own[i] : Monoid::Identity(), peers);
      if (IsFirstOf(peers)) table[slots[i]] = Monoid::Combine(table[slots[i]], all);
      __syncwarp();
    }
  }
  for (int slot = threadIdx.x; slot < kSlots; slot += kWarp)
    tables[int64_t{blockIdx.x} * kSlots + slot] = table[slot];
}

// 2^lane_bits threads for each place, which are at most a warp.
template <typename Monoid, typename Finish>
__global__ void FoldTables(const Pieces::Bucket* buckets, const typename Monoid::State* tables,
                           int lane_bits, const int64_t* outputs, Finish finish) {
  const int lanes = 1 << lane_bits;
  const int lane = threadIdx.x & (lanes - 1);
  const int64_t place = ThreadIndex() >> lane_bits;
  const int64_t end = buckets[place / kSlots + 1].first_piece;
  auto state = Monoid::Identity();
#pragma unroll 8
  for (int64_t piece = buckets[place / kSlots].first_piece + lane; piece < end; piece += lanes)
    state = Monoid::Combine(state, tables[piece * kSlots + place % kSlots]);
  for (int distance = lanes / 2; distance > 0; distance /= 2)
    state = Monoid::Combine(state, cub::ShuffleDown<kWarp>(state, distance, kWarp - 1, ~0U));
  if (lane == 0 && outputs[place] >= 0) finish(state, outputs[place]);
}

// The keys and the values in pieces, and for each place the position of its result, or -1.
struct Divided {
  Pieces pieces;
  DType keys;
  View values;
  View outputs;
};

// A sort is quickest with keys and values of 32 bits.
template <typename Key>
struct Shorten {
  __device__ uint32_t operator()(Key key) const { return ToOrderKey(key, false) - base; }

  uint64_t base;
};

template <typename T>
struct Widen {
  using Wide = std::conditional_t<kIsInexact<T>, float,
                                  std::conditional_t<std::is_unsigned_v<T>, uint32_t, int32_t>>;
  __device__ Wide operator()(T value) const { return Convert<Wide>(value); }
};

// In the order of their buckets. The keys then count from the start of `range`.
absl::StatusOr<KeyedValues> SortByBucket(Stages<CudaContext>& stages, KernelArgs args,
                                         KeyRange range) {
  const CudaContext& cuda = stages.context();
  const auto convert = [&]<typename From>(View& array, DType dtype, auto function) {
    const View from = std::exchange(array, stages.NewArray({dtype, array.spec.shape}));
    return stages.Queue([&] {
      return Map(cuda, from.as<const From>(), array.as<decltype(function(From()))>(),
                 {0, array.spec.count()}, function);
    });
  };
  RETURN_IF_ERROR(Dispatch<kIntegerKeys>(args.operands[1].spec.dtype, [&]<typename Key>() {
    return convert.template operator()<Key>(args.operands[1], DType::kUint32,
                                            Shorten<Key>{range.low});
  }));
  const DType dtype = args.operands[0].spec.dtype;
  RETURN_IF_ERROR(Dispatch<kAnyType>(dtype, [&]<typename T>() -> absl::Status {
    if constexpr (sizeof(T) >= 4) {
      return absl::OkStatus();
    } else {
      const DType wide = IsInexact(dtype)    ? DType::kFloat32
                         : IsUnsigned(dtype) ? DType::kUint32
                                             : DType::kInt32;
      return convert.template operator()<T>(args.operands[0], wide, Widen<T>());
    }
  }));
  return SortByKey(stages, args, Range{kSlotBits, std::bit_width(range.span())});
}

absl::StatusOr<Divided> Divide(Stages<CudaContext>& stages, const KernelArgs& args,
                               KeyRange range) {
  // A warp takes enough values to repay its table, and a large GPU runs about this many at once.
  constexpr int64_t kLeastShare = 4 * kSlots;
  constexpr int64_t kLargestShare = 1 << 30;
  constexpr int64_t kWarps = 3072;
  KeyedValues keyed{args.operands[0], args.operands[1]};
  const bool sorts = range.span() >= kSlots;
  if (sorts) {
    ASSIGN_OR_RETURN(keyed, SortByBucket(stages, args, range));
  }
  const int64_t count = keyed.keys.spec.count();
  const int64_t buckets = range.span() / kSlots + 1;
  const Pieces pieces{
      .keys = PlacesOfKeys(keyed.keys, sorts ? 0 : range.low),
      .count = count,
      .share = std::clamp(RoundUp(count / kWarps, kSlots), kLeastShare, kLargestShare),
      .bucket_count = buckets,
      .buckets = stages.NewArray({DType::kInt64, {buckets + 1, 2}}).as<Pieces::Bucket>()};
  RETURN_IF_ERROR(stages.Each(buckets + 1, FindBucket{pieces}));
  return Divided{pieces, keyed.keys.spec.dtype, keyed.values,
                 stages.NewArray({DType::kInt64, {buckets * kSlots}})};
}

absl::Status Fold(Stages<CudaContext>& stages, const Reduce& reduction, const Divided& divided,
                  void* results) {
  const Pieces& all = divided.pieces;
  const View& outputs = divided.outputs;
  const DType dtype = divided.values.spec.dtype;
  const bool centred = reduction.kind == Reduce::Kind::kVar || reduction.kind == Reduce::Kind::kStd;
  const View means = stages.NewArray({DoubleFor(dtype), {centred ? outputs.spec.count() : 0}});
  const View tables = stages.NewArray({DType::kUint8, {all.size(), kSlots, MaxStateBytes(dtype)}});
  if (!stages.running()) return absl::OkStatus();

  const CudaContext& cuda = stages.context();
  const int64_t* const positions = outputs.as<int64_t>();
  const int lane_bits =
      std::bit_width(std::min<uint64_t>(all.size() / all.bucket_count, kWarp)) - 1;
  const auto fold = [&]<typename Monoid, typename Load, typename Finish>(Load load, Finish finish) {
    auto* const states = tables.as<typename Monoid::State>();
    RETURN_IF_ERROR(Launch(cuda, {all.size(), dim3(kWarp)}, FoldPiece<Monoid, Load>, all, positions,
                           load, states));
    return Launch(cuda, GridFor(all.bucket_count * kSlots << lane_bits, kThreads),
                  FoldTables<Monoid, Finish>, all.buckets, states, lane_bits, positions, finish);
  };
  return Dispatch<kAnyType>(dtype, [&]<typename T>() {
    return FoldGroups(reduction, divided.values.as<const T>(), /*width=*/1, means.data, results,
                      fold);
  });
}

// `seen` marks the keys that occur, from the order key `base` on. This writes those and their
// number to a ReduceGroups' results, and to `outputs` the position of each among them, or -1.
absl::Status NumberKeys(Stages<CudaContext>& stages, const KernelArgs& args, uint64_t base,
                        const View& seen, const View& outputs) {
  const int64_t places = seen.spec.count();
  RETURN_IF_ERROR(stages.Do(Scan{.exclusive = true}, {seen}, {outputs}));
  return Dispatch<kIntegerKeys>(args.operands[1].spec.dtype, [&]<typename T>() {
    return stages.Each(places,
                       NumberKey<T>{base, places, seen.as<uint8_t>(), outputs.as<int64_t>(),
                                    args.results[0].as<T>(), args.results[2].as<int64_t>()});
  });
}

}  // namespace

KeyRange WidestRangeForTables(int64_t count) {
  return {0, std::clamp<uint64_t>(count / 4, kSlots - 1, std::numeric_limits<uint32_t>::max())};
}

absl::Status GroupByTables(Stages<CudaContext>& stages, const ReduceGroups& op,
                           const KernelArgs& args, KeyRange range) {
  const CudaContext& cuda = stages.context();
  ASSIGN_OR_RETURN(const Divided divided, Divide(stages, args, range));
  const Pieces& pieces = divided.pieces;
  const int64_t places = divided.outputs.spec.count();
  const View seen = stages.NewArray({DType::kUint8, {places}});
  RETURN_IF_ERROR(stages.Queue([&]() -> absl::Status {
    RETURN_IF_ERROR(Clear(cuda, seen.as<uint8_t>(), places));
    return Dispatch<kIntegerKeys>(divided.keys, [&]<typename T>() {
      return Launch(cuda, {pieces.size(), dim3(kThreads)}, MarkKeys<T>, pieces, seen.as<uint8_t>());
    });
  }));
  RETURN_IF_ERROR(NumberKeys(stages, args, range.low, seen, divided.outputs));
  return Fold(stages, op.reduction, divided, args.results[1].data);
}

absl::Status GroupByTables(Stages<CudaContext>& stages, const SumInBins&, const KernelArgs& args,
                           KeyRange range) {
  ASSIGN_OR_RETURN(const Divided divided, Divide(stages, args, range));
  if (stages.running()) {
    RETURN_IF_ERROR(
        ForEachIndex(stages.context(), divided.outputs.spec.count(),
                     NumberBin{args.results[0].spec.count(), divided.outputs.as<int64_t>()}));
  }
  return Fold(stages, {Reduce::Kind::kSum}, divided, args.results[0].data);
}

}  // namespace gpulane
