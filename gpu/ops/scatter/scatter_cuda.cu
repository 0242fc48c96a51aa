// A scatter writes every value at once, and marks its target. Only where two met is there more to
// do, so that the last wins in whatever order the threads ran: those claim their target by an
// atomic maximum, and the winner writes again.
#include <limits>

#include "gpu/device/cuda/packets.cuh"
#include "gpu/ops/gather/pick.cuh"
#include "gpu/ops/scatter/locator.h"
#include "gpu/ops/scatter/scatter.h"

namespace gpulane {
namespace {

// The passes that settle contests mostly have none, so they are launched with few blocks.
constexpr int64_t kSettlingBlocks = 512;

template <typename Claim>
struct Contests {
  // A target has two bits of a word: that it was written, and that it was written again.
  static constexpr int kTargetsInWord = 16;

  Contests(int64_t targets, ScratchCursor& scratch)
      : words(1 + CeilDiv(targets, kTargetsInWord)),
        marks(scratch.Take<unsigned>(words)),
        claims(scratch.Take<Claim>(targets)) {}

  __device__ unsigned& any() const { return marks[words - 1]; }
  __device__ unsigned* WordOf(int64_t target) const {
    return marks + static_cast<uint64_t>(target) / kTargetsInWord;
  }
  __device__ static unsigned Written(int64_t target) {
    return 1U << static_cast<unsigned>(target) % kTargetsInWord * 2;
  }
  __device__ static unsigned Contested(int64_t target) { return 2 * Written(target); }

  int64_t words;
  unsigned* marks;
  // Those of contested targets are the only ones ever touched.
  Claim* claims;
};

template <typename Bits, typename Locate>
struct Picks {
  __device__ Bits ValueOf(int64_t pick) const { return values[value_of.Source(pick)]; }

  Locate locate;
  StridedMap value_of;
  int64_t count;
  const Bits* values;
  Bits* result;
};

// Copies the input, and clears the marks and the flag. A thread has 16 bytes of the input, which
// are at most a word's targets. For a small array, a launch for each would take as long as all the
// rest.
__global__ void __launch_bounds__(picks::kThreads)
    Prepare(const char* input, char* result, int64_t bytes, unsigned* marks, int64_t words,
            int32_t* failed) {
  LetNextKernelStart();
  const int64_t own = ThreadIndex();
  if (own == 0) *failed = 0;
  if (own < words) marks[own] = 0;
  if (own * 16 + 16 <= bytes)
    return StorePacket(result + own * 16, LoadPacket<16>(input + own * 16));
#pragma unroll 1
  for (int64_t at = own * 16; at < bytes; ++at) result[at] = input[at];
}

template <typename Bits, typename Claim, typename Locate>
__global__ void __launch_bounds__(picks::kThreads)
    WriteAndMark(const __grid_constant__ Picks<Bits, Locate> all, Contests<Claim> contests,
                 int32_t* failed) {
  int64_t targets[picks::kItems];
  Bits values[picks::kItems];
  unsigned marks[picks::kItems] = {};
  LetNextKernelStart();
#pragma unroll
  for (int i = 0; i < picks::kItems; ++i)
    values[i] = all.ValueOf(min(picks::Own(i), all.count - 1));
  picks::LocateOwn(all.locate, all.count, targets);
  AwaitPreviousKernel();
#pragma unroll
  for (int i = 0; i < picks::kItems; ++i) {
    if (targets[i] == kOutside) *failed = 1;
    if (targets[i] == kOutside || picks::Own(i) >= all.count) continue;
    all.result[targets[i]] = values[i];
    marks[i] = atomicOr(contests.WordOf(targets[i]), contests.Written(targets[i]));
  }
#pragma unroll
  for (int i = 0; i < picks::kItems; ++i) {
    const unsigned written = contests.Written(targets[i]);
    const unsigned contested = contests.Contested(targets[i]);
    if ((marks[i] & (written | contested)) != written) continue;
    atomicOr(contests.WordOf(targets[i]), contested);
    contests.claims[targets[i]] = 0;
    if (contests.any() == 0) contests.any() = 1;
  }
}

template <typename Bits, typename Claim, typename Locate>
__global__ void __launch_bounds__(picks::kThreads)
    Settle(const __grid_constant__ Picks<Bits, Locate> all, Contests<Claim> contests,
           bool claimed) {
  LetNextKernelStart();
  AwaitPreviousKernel();
  if (contests.any() == 0) return;
  for (int64_t pick = ThreadIndex(); pick < all.count; pick += gridDim.x * picks::kThreads) {
    const int64_t target = all.locate(pick);
    if (target == kOutside || (*contests.WordOf(target) & contests.Contested(target)) == 0)
      continue;
    if (!claimed) {
      atomicMax(&contests.claims[target], static_cast<Claim>(pick));
    } else if (contests.claims[target] == static_cast<Claim>(pick)) {
      all.result[target] = all.ValueOf(pick);
    }
  }
}

template <typename Bits, typename Claim, typename Locate>
absl::Status ScatterAll(const CudaContext& cuda, const Picks<Bits, Locate>& all,
                        const Contests<Claim>& contests, int32_t* failed) {
  Grid grid = picks::GridOf(all.count);
  grid.early = true;
  RETURN_IF_ERROR(Launch(cuda, grid, WriteAndMark<Bits, Claim, Locate>, all, contests, failed));
  grid.blocks = std::min(grid.blocks, kSettlingBlocks);
  for (const bool claimed : {false, true})
    RETURN_IF_ERROR(Launch(cuda, grid, Settle<Bits, Claim, Locate>, all, contests, claimed));
  return absl::OkStatus();
}

// Calls visit() with Contests whose claims can number so many picks.
template <typename Visitor>
auto DispatchContests(int64_t count, int64_t targets, ScratchCursor& scratch, Visitor visit) {
  return count > std::numeric_limits<uint32_t>::max()
             ? visit(Contests<unsigned long long>(targets, scratch))
             : visit(Contests<unsigned>(targets, scratch));
}

}  // namespace

absl::StatusOr<Method> GatherAlong::Choose(const CudaContext&, Operands) const {
  return Method{"pick", Cost::Passes(1)};
}

absl::Status GatherAlong::Run(const CudaContext& cuda, const KernelArgs& args) const {
  auto* failed = args.results[1].as<int32_t>();
  RETURN_IF_ERROR(Clear(cuda, failed));
  return DispatchLocator(args, axis, [&]<typename Bits>(const auto& locate, const ArraySpec& all) {
    return picks::Pick(cuda, locate, all.count(), args.operands[0].as<const Bits>(),
                       args.results[0].as<Bits>(), failed);
  });
}

absl::StatusOr<Method> Scatter::Choose(const CudaContext&, Operands operands) const {
  ASSIGN_OR_RETURN(const Shape shape, ShapeOfPicks(operands[0], operands[1], axis));
  ASSIGN_OR_RETURN(const Cost cost, CostOfScatter(operands, axis));
  ScratchCursor scratch;
  DispatchContests(ArraySpec{.shape = shape}.count(), operands[0].spec.count(), scratch,
                   [](const auto&) {});
  return Method{"claim", cost, scratch.used()};
}

absl::Status Scatter::Run(const CudaContext& cuda, const KernelArgs& args) const {
  const View& input = args.operands[0];
  const View& values = args.operands[2];
  const View& result = args.results[0];
  auto* failed = args.results[1].as<int32_t>();
  // The marks lie at the front of the scratch, whatever the claims' type.
  ScratchCursor front(args.scratch);
  const Contests<unsigned> cleared(input.spec.count(), front);
  RETURN_IF_ERROR(Launch(cuda, GridFor(CeilDiv(input.spec.bytes(), 16) + 1, picks::kThreads),
                         Prepare, input.as<const char>(), result.as<char>(), input.spec.bytes(),
                         cleared.marks, cleared.words, failed));
  return DispatchLocator(
      args, axis, [&]<typename Bits, typename Locate>(const Locate& locate, const ArraySpec& spec) {
        const Picks<Bits, Locate> all{locate, MapOnto(values.spec.shape, spec.shape), spec.count(),
                                      values.as<const Bits>(), result.as<Bits>()};
        ScratchCursor scratch(args.scratch);
        return DispatchContests(all.count, input.spec.count(), scratch, [&](const auto& contests) {
          return ScatterAll(cuda, all, contests, failed);
        });
      });
}

}  // namespace gpulane
