// Each key in the range has a place in a table, and each value goes there by atomic sums or maxima
// of integers. A block first gathers what it can of that table in shared memory.
//
// A place may have several words. The table has a plane for each, and they are filled one after
// another, so that the cache has to hold only one.
#include "gpu/ops/groups/cuda/atomics.cuh"

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include "gpu/array/divisor.h"
#include "gpu/device/cuda/hot_slots.cuh"
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/groups/cuda/fixed_point.cuh"
#include "gpu/ops/groups/cuda/keys.cuh"
#include "gpu/ops/reduce/reducers.h"
#include "gpu/ops/select.cuh"
#include "gpu/ops/unique/runs.h"

namespace gpulane {
namespace by_atomics {

using Kind = Reduce::Kind;
using Word = unsigned long long;

constexpr int kThreads = 256;
constexpr int kItems = 4;
// Of one plane. More blocks would have fewer values each, and gather less of a crowded place.
constexpr int kMostBlocks = 4096;
// Blocks with much of the table fill a multiprocessor each, and are about as many as a large GPU
// has of those.
constexpr int kThreadsWithTable = 1024;
constexpr int kBlocksWithTable = 128;
constexpr int kHotSlots = 512;

// Turns values into words and back. An empty group's words are 0, and of extremes the largest wins.
struct Coding {
  __host__ __device__ bool adds() const { return kind == Kind::kSum || kind == Kind::kMean; }
  // A mean's last plane counts the values.
  int planes() const { return format.words() + (kind == Kind::kMean ? 1 : 0); }

  template <typename T>
  __device__ Word WordOf(T value, int plane) const {
    if (skip_nan && IsNan(value)) return 0;
    if (!adds()) return ToSignedZeroKey(value, kind == Kind::kMin);
    if (plane == format.words()) return 1;
    if (kIsInexact<T> || kind == Kind::kMean) return format.Term(Convert<double>(value), plane);
    return Convert<uint64_t>(value);
  }

  // word(plane) gives one of a place's words.
  template <typename T, typename Words>
  __device__ void Store(Words word, void* results, int64_t output) const {
    if (!adds()) {
      static_cast<T*>(results)[output] =
          FromOrderKey<T>(static_cast<OrderKey<T>>(word(0)), kind == Kind::kMin);
    } else if (kIsInexact<T> || kind == Kind::kMean) {
      const double count = kind == Kind::kMean ? word(format.words()) : 1;
      static_cast<MeanOf<T>*>(results)[output] = format.Value(word) / count;
    } else {
      static_cast<Word*>(results)[output] = word(0);
    }
  }

  Kind kind;
  bool skip_nan;
  // Of sums of floats, and of means. All else has one word.
  FixedPoint format = {.digits = 1};
};

struct Table {
  // Whether the key of a place occurs.
  __device__ bool operator()(int64_t place) const { return words[place] != 0 || marks[place] != 0; }

  int64_t places;
  // [planes, places]
  Word* words;
  // Set for a key that occurs, if its first word may be 0 all the same.
  uint8_t* marks;
};

// One plane, as a block sees it. In shared memory are its first `own_places`, and some hot ones.
class Plane {
 public:
  static int SharedBytes(int64_t own_places) {
    return (own_places + kHotSlots) * sizeof(Word) + kHotSlots * sizeof(unsigned);
  }

  __device__ Plane(const Table& table, int number, bool adds, unsigned own_places)
      : words_(table.words + number * table.places),
        marks_(number == 0 ? table.marks : nullptr),
        adds_(adds),
        own_places_(own_places),
        hot_(reinterpret_cast<unsigned*>(SharedMemory<Word>() + own_places + kHotSlots)) {
    for (unsigned slot = threadIdx.x; slot < own_places + kHotSlots; slot += blockDim.x)
      SharedMemory<Word>()[slot] = 0;
    __syncthreads();
  }

  // Gives what Check() needs. A thread checks only after several of these, which then overlap.
  __device__ Word Add(unsigned place, Word word) const {
    if (word == 0) return 0;
    if (place >= own_places_ && !hot_.Claim(place)) return AddAt(words_ + place, word);
    return AddAt(
        SharedMemory<Word>() + (place < own_places_ ? place : own_places_ + hot_.SlotOf(place)),
        word);
  }

  // If a sum ends as 0, then its last term saw that.
  __device__ void Check(unsigned place, Word word, Word before) const {
    if (marks_ != nullptr && before + word == 0) marks_[place] = 1;
  }

  __device__ void Flush() const {
    __syncthreads();
    for (unsigned slot = threadIdx.x; slot < own_places_ + kHotSlots; slot += blockDim.x) {
      const unsigned place = slot < own_places_ ? slot : hot_.OwnerOf(slot - own_places_);
      if (const Word word = SharedMemory<Word>()[slot]; word != 0)
        Check(place, word, AddAt(words_ + place, word));
    }
  }

 private:
  // Gives the total before, or 0 where Check() does not need that.
  __device__ __forceinline__ Word AddAt(Word* total, Word word) const {
    if (adds_ && marks_ != nullptr) return atomicAdd(total, word);
    adds_ ? atomicAdd(total, word) : atomicMax(total, word);
    return 0;
  }

  Word* const words_;
  uint8_t* const marks_;
  const bool adds_;
  const unsigned own_places_;
  const HotSlots<kHotSlots> hot_;
};

// Atomics on one address take turns, so neighbouring lanes that have the same place are folded
// first. Tells whether this lane is the first of those, which then has their word. All lanes call
// it.
__device__ bool FoldRun(unsigned place, Word& word, bool adds) {
  const int lane = threadIdx.x % kWarp;
  const unsigned continues = __ballot_sync(~0U, place == __shfl_down_sync(~0U, place, 1)) << 1 >> 1;
  if (continues == 0) return true;
  const int length = __ffs(~(continues >> lane));
  for (int distance = 1; __any_sync(~0U, distance < length); distance *= 2) {
    const Word later = __shfl_down_sync(~0U, word, distance);
    if (distance < length) word = adds ? word + later : max(word, later);
  }
  return (continues << 1 >> lane & 1) == 0;
}

// The grid is [planes, blocks].
template <typename T>
__global__ void __launch_bounds__(kThreadsWithTable)
    Fill(PlacesOfKeys keys, const T* values, int64_t count, Coding coding, Table table,
         ShortDivisor blocks, unsigned own_places) {
  int number = blockIdx.x;
  const int block = blocks.Split(number);
  const Plane plane(table, number, coding.adds(), own_places);
  // Most values have no low digits, and then their keys need not be read.
  const bool sparse = number > 0 && number < coding.format.words();
  const int tile = blockDim.x * kItems;
  for (int64_t begin = int64_t{block} * tile; begin < count;
       begin += int64_t{blocks.value()} * tile) {
    const auto own = [&](int i) { return begin + i * blockDim.x + threadIdx.x; };
    int64_t positions[kItems];
    T loaded[kItems];
    unsigned places[kItems];
    Word words[kItems];
    Word any = 0;
#pragma unroll
    for (int i = 0; i < kItems; ++i) positions[i] = min(own(i), count - 1);
#pragma unroll
    for (int i = 0; i < kItems; ++i) loaded[i] = ReadOnce(values + positions[i]);
    if (!sparse) keys.Load(positions, places);
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      any |= words[i] = own(i) < count ? coding.WordOf(loaded[i], number) : 0;
    if (sparse) {
      if (!__any_sync(~0U, any != 0)) continue;
      keys.Load(positions, places);
    }
    bool leads[kItems];
    Word before[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) leads[i] = FoldRun(places[i], words[i], coding.adds());
#pragma unroll
    for (int i = 0; i < kItems; ++i) before[i] = leads[i] ? plane.Add(places[i], words[i]) : 0;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (leads[i]) plane.Check(places[i], words[i], before[i]);
    }
  }
  plane.Flush();
}

template <typename T>
absl::Status LaunchFill(const CudaContext& cuda, PlacesOfKeys keys, const View& values,
                        Coding coding, const Table& table) {
  const int64_t count = values.spec.count();
  const int64_t room = (cuda.max_shared_bytes - Plane::SharedBytes(0)) / sizeof(Word);
  // It has to catch many of the values, and far more than it takes atomics to merge.
  const bool has_table = 3 * room >= table.places && count >= 2 * kBlocksWithTable * table.places;
  const int64_t own = has_table ? std::min(table.places, room) : 0;
  const int64_t blocks = has_table
                             ? kBlocksWithTable
                             : std::min<int64_t>(CeilDiv(count, kThreads * kItems), kMostBlocks);
  const Grid grid{coding.planes() * blocks, dim3(has_table ? kThreadsWithTable : kThreads),
                  Plane::SharedBytes(own)};
  return Launch(cuda, grid, Fill<T>, keys, values.as<const T>(), count, coding, table,
                ShortDivisor(static_cast<int>(blocks)), static_cast<unsigned>(own));
}

template <typename Bits>
struct KeyAt {
  __device__ Bits operator()(int64_t place) const { return static_cast<Bits>(first + place); }

  uint64_t first;
};

// Writes the keys that occur, and their number.
absl::Status ListKeys(Stages<CudaContext>& stages, const Table& table, PlacesOfKeys keys,
                      const KernelArgs& args) {
  const auto list = [&]<typename Bits>(Bits) {
    const thrust::counting_iterator<int64_t> places(0);
    return Select(stages, thrust::make_transform_iterator(places, KeyAt<Bits>{keys.first}),
                  thrust::make_transform_iterator(places, table), table.places,
                  args.results[0].as<Bits>(), args.results[2].as<int64_t>());
  };
  const int size = keys.type.size;
  return size == 8 ? list(uint64_t{}) : size == 4 ? list(uint32_t{}) : list(uint16_t{});
}

template <typename T>
struct Finish {
  __device__ void operator()(int64_t output) const {
    if (output >= *count) return;
    const Word* const first = table.words + distinct.At(output);
    coding.Store<T>([&](int plane) { return first[plane * table.places]; }, results, output);
  }

  Coding coding;
  Table table;
  PlacesOfKeys distinct;
  const int64_t* count;
  void* results;
};

// While `stages` only measures, it gives the one with the most words.
absl::StatusOr<std::optional<Coding>> CodingFor(Stages<CudaContext>& stages, const Reduce& op,
                                                const KernelArgs& args) {
  const View& values = args.operands[0];
  Coding coding{op.kind, op.skip_nan};
  if (op.kind == Kind::kMin || op.kind == Kind::kMax) return coding;
  if (!coding.adds() || IsComplex(values.spec.dtype)) return std::nullopt;
  if (op.kind == Kind::kSum && !IsInexact(values.spec.dtype)) return coding;
  std::optional<FixedPoint> format = {{.digits = FixedPoint::kMaxDigits, .non_finite = true}};
  if (stages.running()) {
    ASSIGN_OR_RETURN(format, FixedPoint::Of(stages.context(), values, args.scratch));
  }
  if (!format) return std::nullopt;
  coding.format = *format;
  return coding;
}

}  // namespace by_atomics

KeyRange WidestRangeForAtomics(const ArraySpec& keys) {
  const int64_t widest = std::min({keys.count() / 2, MostRuns(keys, /*distinct_nans=*/false) - 1,
                                   int64_t{std::numeric_limits<int32_t>::max()}});
  return {0, static_cast<uint64_t>(widest)};
}

absl::StatusOr<bool> GroupByAtomics(Stages<CudaContext>& stages, const ReduceGroups& op,
                                    const KernelArgs& args, KeyRange range) {
  using by_atomics::Word;
  ASSIGN_OR_RETURN(const auto coding, by_atomics::CodingFor(stages, op.reduction, args));
  if (!coding) return false;
  const CudaContext& cuda = stages.context();
  const View& values = args.operands[0];
  const PlacesOfKeys keys(args.operands[1], range.low);
  const auto places = static_cast<int64_t>(range.span()) + 1;
  // The marks follow the words, so that they are cleared together.
  const int64_t words = coding->planes() * places;
  const int64_t all = words + CeilDiv(places, sizeof(Word));
  by_atomics::Table table{places, stages.NewTable<Word>(all)};

  RETURN_IF_ERROR(Dispatch<kOrderedTypes>(values.spec.dtype, [&]<typename T>() -> absl::Status {
    RETURN_IF_ERROR(stages.Queue([&]() -> absl::Status {
      table.marks = reinterpret_cast<uint8_t*>(table.words + words);
      RETURN_IF_ERROR(Clear(cuda, table.words, all));
      return by_atomics::LaunchFill<T>(cuda, keys, values, *coding, table);
    }));
    RETURN_IF_ERROR(by_atomics::ListKeys(stages, table, keys, args));
    return stages.Each(
        places, by_atomics::Finish<T>{*coding, table, PlacesOfKeys(args.results[0], range.low),
                                      args.results[2].as<int64_t>(), args.results[1].data});
  }));
  return true;
}

}  // namespace gpulane
