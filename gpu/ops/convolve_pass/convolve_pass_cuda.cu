// A block interprets the first side of the program into a tile in shared memory, convolves that,
// and interprets the other side on the sums.
#include <bit>

#include "gpu/ops/convolve_pass/convolve_pass.h"
#include "gpu/ops/convolve_pass/tile_memory.cuh"
#include "gpu/ops/transform/interpreter.h"

namespace gpulane {
namespace convolve_pass {

using Samples = Packet<float, kPacket>;
using Sums = float[kOwn][kPacket];

__device__ __forceinline__ void AddAnyTaps(const PacketTiles& tiles, const Cell& first,
                                           Sums& sums) {
  const int pitch = tiles.columns.tile_inputs;
  const int halo = pitch - tiles.columns.tile_outputs;
  const Samples* corners[kOwn];
#pragma unroll
  for (int k = 0; k < kOwn; ++k) {
    const Cell cell = first.After(tiles, k);
    corners[k] = SharedMemory<Samples>() + (cell.wanted() ? cell.place : 0);
  }
  // Applies one packet of the mask, whose samples begin in `own` and go on in `next`.
  const auto apply = [&](int row, int packet, const Samples(&own)[kOwn], Samples(&next)[kOwn]) {
    const auto weights =
        *reinterpret_cast<const Samples*>(tiles.weights[row * tiles.mask_packets + packet]);
    const unsigned column = packet * kPacket;
    const unsigned taps = tiles.taps[column / 32] >> column % 32;
#pragma unroll
    for (int k = 0; k < kOwn && packet < halo; ++k) next[k] = corners[k][packet + 1];
#pragma unroll
    for (int t = 0; t < kPacket; ++t) {
      if ((taps >> t & 1) == 0) continue;
#pragma unroll
      for (int i = 0; i < kOwn * kPacket; ++i) {
        const int k = i / kPacket;
        const int at = i % kPacket + t;
        const float sample = (at < kPacket ? own[k] : next[k]).elements[at % kPacket];
        sums[k][i % kPacket] = fmaf(weights.elements[t], sample, sums[k][i % kPacket]);
      }
    }
  };
  Samples even[kOwn];
  Samples odd[kOwn] = {};
#pragma unroll 1
  for (int row = 0; row < tiles.mask_rows; ++row) {
#pragma unroll
    for (int k = 0; k < kOwn; ++k) even[k] = *corners[k];
#pragma unroll 1
    for (int packet = 0; packet < tiles.mask_packets; packet += 2) {
      apply(row, packet, even, odd);
      if (packet + 1 < tiles.mask_packets) apply(row, packet + 1, odd, even);
    }
#pragma unroll
    for (const Samples*& corner : corners) corner += pitch;
  }
}

// Tells whether the mask has that pattern and so many rows, where 0 stands for any number over one,
// and then adds its taps. A row of samples is read once for all of the thread's packets.
template <uint32_t kPattern, int kRows = 0>
__device__ __forceinline__ bool AddPattern(const PacketTiles& tiles, const Cell& cell, Sums& sums) {
  constexpr int kLastTap = std::bit_width(kPattern) - 1;
  constexpr int kRead = 1 + CeilDiv(kLastTap, kPacket);
  const int mask_rows = kRows > 0 ? kRows : tiles.mask_rows;
  if (tiles.taps[0] != kPattern || tiles.mask_rows != mask_rows || mask_rows == 1) return false;
  if (!cell.wanted()) return true;
  constexpr int kUnrolled = kRows > 0 ? kRows + kOwn : 1;
#pragma unroll kUnrolled
  for (int row = 0; row < mask_rows + kOwn - 1; ++row) {
    // Only outputs that are not wanted reach past the tile.
    const int first =
        min(cell.place + row * tiles.columns.tile_inputs, PacketTiles::kPackets - kRead);
    Samples samples[kRead];
#pragma unroll
    for (int i = 0; i < kRead; ++i) samples[i] = SharedMemory<Samples>()[first + i];
#pragma unroll
    for (int k = 0; k < kOwn; ++k) {
      if (row < k || row - k >= mask_rows) continue;
      const auto* const weights = tiles.weights + (row - k) * (kLastTap / kPacket + 1);
#pragma unroll
      for (int t = std::countr_zero(kPattern); t <= kLastTap; ++t) {
#pragma unroll
        for (int i = 0; i < kPacket && (kPattern >> t & 1) != 0; ++i) {
          sums[k][i] = fmaf(weights[t / kPacket][t % kPacket],
                            samples[(t + i) / kPacket].elements[(t + i) % kPacket], sums[k][i]);
        }
      }
    }
  }
  return true;
}

// The taps come in the order of the register kernels, which so give the same bits.
__device__ __forceinline__ void ApplyMask(const PacketTiles& tiles, const Cell& first,
                                          Values& values) {
  Sums sums = {};
  // Centred masks of 3 x 3, 5 x 5 and 7 x 7, 3 x 3 on three channels, and a column. Bit i is set if
  // a packet's first output has a tap on sample i of the packets that it reads.
  const bool usual =
      AddPattern<0b111000, 3>(tiles, first, sums) || AddPattern<0b1111100, 5>(tiles, first, sums) ||
      AddPattern<0b11111110, 7>(tiles, first, sums) ||
      AddPattern<0b10010010, 3>(tiles, first, sums) || AddPattern<0b1>(tiles, first, sums);
  if (!usual) AddAnyTaps(tiles, first, sums);
#pragma unroll
  for (int i = 0; i < kOwn * kPacket; ++i)
    values.Set(i, Values::Pack(sums[i / kPacket][i % kPacket]));
}

// Instruction `sums` stands for the convolution.
__global__ void __launch_bounds__(kThreads, 4)
    ConvolveBetween(const __grid_constant__ Program program,
                    const __grid_constant__ PacketTiles tiles, int sums) {
  TileMemory memory(tiles);
  Interpreter<Values, TileMemory> interpreter(program, memory);
  for (int at = 0; at < program.size; ++at) {
    if (at != sums) {
      interpreter.Step(program.instructions[at]);
      continue;
    }
    memory.TurnToOutputs();
    __syncthreads();
    ApplyMask(tiles, memory.cell(0), interpreter.accumulator());
  }
}

}  // namespace convolve_pass

absl::StatusOr<Method> ConvolvePass::Choose(const CudaContext&, Operands operands) const {
  ASSIGN_OR_RETURN(const auto resolved, Resolve(convolve, input, operands[kMask].spec));
  return Method{
      .algorithm = "register", .cost = CostOfDirect(resolved.geometry), .race_safe = true};
}

absl::Status ConvolvePass::Run(const CudaContext& cuda, const KernelArgs& args) const {
  ASSIGN_OR_RETURN(const Geometry g, GeometryOf(convolve, ArgsOfConvolution(args)));
  const PacketTiles tiles(g, static_cast<const float*>(args.operands[kMask].constant));
  std::optional<Program> program = Compiled();
  if (!program) return absl::InternalError("too many steps were fused");
  for (size_t i = 0; i < args.operands.size(); ++i) {
    const View& operand = args.operands[i];
    program->operands[i] = operand.data;
    program->broadcasts[i] =
        operand.spec.count() == 1 ? Broadcast({}, {PacketTiles::kPacket}) : Broadcast();
  }
  std::ranges::transform(args.results, program->results + 1, &View::data);
  const Instruction* const stores_input =
      std::ranges::find(program->instructions, Instruction::Action::kStore, &Instruction::action);
  const int shared_bytes =
      (1 + program->temporaries) * PacketTiles::kPackets * PacketTiles::kPacket * sizeof(float);
  return Launch(cuda, {tiles.blocks, dim3(PacketTiles::kThreads), shared_bytes},
                convolve_pass::ConvolveBetween, *program, tiles,
                static_cast<int>(stores_input - program->instructions) + 1);
}

}  // namespace gpulane
