#include "base/status_macros.h"
#include "gpu/device/cuda/packets.cuh"
#include "gpu/ops/move/each.cuh"
#include "gpu/ops/move/move.h"
#include "gpu/ops/move/tiles.cuh"

namespace gpulane {
namespace {

constexpr int kThreads = 256;
// The cache alone can interleave so many runs of the input, with no tile.
constexpr int64_t kMostStreams = 8;

template <typename Bits>
__device__ Bits ReadAt(const Bits* input, const Stretch& stretch, int i) {
  return stretch.source == kOutside ? static_cast<Bits>(stretch.fill)
                                    : input[stretch.source + i * stretch.step];
}

// A thread writes 16 bytes. Finding an element takes longer than moving it, so it finds only the
// first of each stretch. `Map` is a StridedMap or an IndexMap.
template <typename Bits, typename Map>
__global__ void __launch_bounds__(kThreads)
    MovePacket(const __grid_constant__ Map map, const Bits* input, Bits* result, int64_t count) {
  constexpr int kWidth = 16 / sizeof(Bits);
  const int64_t first = ThreadIndex() * kWidth;
  if (first >= count) return;
  Stretch stretch = map.From(first);
  if (stretch.length >= kWidth) {
    Packet<Bits, kWidth> packet;
    if (stretch.step == 1 && stretch.source % kWidth == 0) {
      packet = LoadPacket<kWidth>(input + stretch.source);
    } else {
#pragma unroll
      for (int i = 0; i < kWidth; ++i) packet.elements[i] = ReadAt(input, stretch, i);
    }
    return StorePacket(result + first, packet);
  }
  if (first + kWidth > count) {
#pragma unroll 1
    for (int64_t at = first; at < count; ++at) result[at] = ReadAt(input, map.From(at), 0);
  } else if constexpr (kWidth <= 4) {
    Packet<Bits, kWidth> packet;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      if (i > 0 && --stretch.length == 0) {
        stretch = map.From(first + i);
      } else if (i > 0) {
        stretch.source += stretch.step;
      }
      packet.elements[i] = ReadAt(input, stretch, 0);
    }
    StorePacket(result + first, packet);
  } else {
    // That is too long to unroll, and registers cannot be indexed. So the elements are shifted in.
    constexpr int kBits = 8 * sizeof(Bits);
    Unsigned<16> packed = 0;
#pragma unroll 1
    for (int done = 0;; stretch = map.From(first + done)) {
      const int taken = min(stretch.length, int64_t{kWidth - done});
#pragma unroll 1
      for (int i = 0; i < taken; ++i, ++done) {
        const Bits element = ReadAt(input, stretch, i);
        packed = packed >> kBits | Unsigned<16>{element} << (128 - kBits);
      }
      if (done == kWidth) break;
    }
    *reinterpret_cast<Unsigned<16>*>(result + first) = packed;
  }
}

// Whether MovePacket is quicker than finding each element. For that the elements have to be narrow,
// and few warps may meet the end of a stretch inside a packet.
bool SuitsPackets(const StridedMap::Axis& fastest, int width) {
  if (width <= 4) return false;
  const int64_t length = fastest.length.value();
  return length >= 8 * kWarp * width ||
         (length % width == 0 && fastest.stride == 1 && !fastest.extended);
}

template <typename Bits>
absl::Status Rearrange(const CudaContext& cuda, const IndexMap& map, const Bits* input,
                       Bits* result, int64_t count) {
  constexpr int kWidth = 16 / sizeof(Bits);
  const Grid grid = GridFor(CeilDiv(count, kWidth), kThreads);
  if (map.size > 1)
    return Launch(cuda, grid, MovePacket<Bits, IndexMap>, map, input, result, count);
  const StridedMap& only = map.stages[0];
  const std::optional<move_each::ShortMap> each = move_each::ShortMap::Of(only, count);
  const auto tiling = move_tiles::Tiling::Of(only, move_tiles::kItems<Bits>);
  if (tiling && !(each && tiling->written.length <= kMostStreams))
    return move_tiles::Run(cuda, *tiling, input, result);
  if (each && !SuitsPackets(only.axes[0], kWidth))
    return move_each::Run(cuda, *each, input, result);
  return Launch(cuda, grid, MovePacket<Bits, StridedMap>, only, input, result, count);
}

}  // namespace

absl::StatusOr<Method> Move::Choose(const CudaContext&, Operands operands) const {
  return MethodFor(operands[0]);
}

absl::Status Move::Run(const CudaContext& cuda, const KernelArgs& args) const {
  const View& input = args.operands[0];
  const View& result = args.results[0];
  if (input.data == result.data) return absl::OkStatus();
  ASSIGN_OR_RETURN(const IndexMap map, MapFor(input));
  return DispatchBits(input.spec.dtype, [&]<typename Bits>() {
    if (const Range part = args.part.rows; map.size == 0) {
      // In a short job, either may lie on the host.
      return CudaStatus(
          cudaMemcpyAsync(result.as<Bits>() + part.begin, input.as<Bits>() + part.begin,
                          part.size() * sizeof(Bits), cudaMemcpyDefault, cuda.stream),
          "cudaMemcpyAsync");
    }
    return Rearrange(cuda, map, input.as<const Bits>(), result.as<Bits>(), result.spec.count());
  });
}

}  // namespace gpulane
