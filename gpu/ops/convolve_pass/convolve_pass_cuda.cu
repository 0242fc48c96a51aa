// A block interprets the first side of the program into a tile in shared memory, convolves that,
// and interprets the other side on the sums.
#include "gpu/device/cuda/packets.cuh"
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/convolve_pass/convolve_pass.h"
#include "gpu/ops/convolve_pass/packet_tiles.h"
#include "gpu/ops/transform/interpreter.h"

namespace gpulane {
namespace {

constexpr int kThreads = PacketTiles::kThreads;
constexpr int kPacket = PacketTiles::kPacket;
constexpr int kOwn = PacketTiles::kPacketsOfThread;

using Values = Words<uint32_t, kOwn * kPacket, Weight::kLight>;
using Offsets = Packet<int, kPacket>;

// One of the packets of this block's tile, of the input or of the outputs.
struct Cell {
  __device__ Cell(const PacketTiles& tiles, bool of_input, int own) : image(blockIdx.x) {
    const PacketTiles::Axis& rows = tiles.rows;
    const PacketTiles::Axis& columns = tiles.columns;
    tile_row = own * kThreads + threadIdx.x;
    tile_column = (of_input ? columns.tile_inputs : columns.tile_outputs).Split(tile_row);
    const int first_packet = columns.tiles.Split(image) * columns.tile_outputs.value();
    column = (columns.begin / kPacket + first_packet + tile_column) * kPacket;
    row = rows.begin + rows.tiles.Split(image) * rows.tile_outputs.value() + tile_row;
    image += tiles.first_image;
    const int rows_past = of_input ? tiles.mask_rows - 1 : 0;
    const int columns_past = of_input ? tiles.mask_packets * kPacket : 0;
    wanted = tile_row < rows.tile_outputs.value() + rows_past && row < rows.end + rows_past &&
             column < columns.end + columns_past;
    if (!of_input) return;
    row += rows.origin;
    column += columns.origin;
  }

  int tile_row;
  int tile_column;
  // In the array, where the input's may lie outside.
  int image;
  int row;
  int column;
  bool wanted;
};

// For a packet at an edge. It gives kOutside for a zero of the boundary, and for an output that the
// launch does not compute.
__device__ __noinline__ Offsets OffsetsAtEdge(const PacketTiles& tiles, bool of_input, int own) {
  const Cell cell(tiles, of_input, own);
  const PacketTiles::Axis& columns = tiles.columns;
  const int spacing = tiles.spacing;
  const int row = of_input ? Extend<int>(cell.row, tiles.rows.length, tiles.boundary) : cell.row;
  const int first = of_input ? (cell.image * tiles.rows.length + row) * columns.length
                             : (cell.image * tiles.rows.outputs + row) * columns.outputs;
  Offsets offsets;
#pragma unroll
  for (int i = 0; i < kPacket; ++i) {
    int column = cell.column + i;
    if (!of_input) {
      if (column < columns.begin || column >= columns.end) column = kOutside;
    } else if (column < 0 || column >= columns.length) {
      const int channel = (column % spacing + spacing) % spacing;
      const int sample =
          Extend<int>((column - channel) / spacing, columns.length / spacing, tiles.boundary);
      column = sample == kOutside ? kOutside : sample * spacing + channel;
    }
    offsets.elements[i] = row == kOutside || column == kOutside ? kOutside : first + column;
  }
  return offsets;
}

// The interpreter's Memory, for one side at a time.
class TileMemory {
 public:
  __device__ explicit TileMemory(const PacketTiles& tiles) : tiles_(tiles) {}

  __device__ void TurnTo(bool input) {
    const PacketTiles::Axis& rows = tiles_.rows;
    const PacketTiles::Axis& columns = tiles_.columns;
    of_input_ = input;
    aligned_ = true;
    unwanted_ = 0;
#pragma unroll
    for (int k = 0; k < kOwn; ++k) {
      const Cell cell(tiles_, input, k);
      const int height = input ? rows.length : rows.outputs;
      const int width = input ? columns.length : columns.outputs;
      const bool inside = cell.row >= 0 && cell.row < height &&
                          cell.column >= (input ? 0 : columns.begin) &&
                          cell.column + kPacket <= (input ? width : columns.end);
      firsts_[k] = !cell.wanted ? 0
                   : inside     ? (cell.image * height + cell.row) * width + cell.column
                                : kOutside;
      unwanted_ |= cell.wanted ? 0 : 1 << k;
      aligned_ &= (firsts_[k] & (kPacket - 1)) == 0;
    }
  }

  template <typename Bits>
  __device__ void Load(const Bits* operand, const Broadcast& broadcast, Values& values) const {
    if (!broadcast.dense()) return values.Fill({*operand, 0});
    if (aligned_) {
#pragma unroll
      for (int k = 0; k < kOwn; ++k) {
        const auto packet = *reinterpret_cast<const Packet<Bits, kPacket>*>(operand + firsts_[k]);
#pragma unroll
        for (int i = 0; i < kPacket; ++i) values.Set(k * kPacket + i, packet.elements[i]);
      }
      return;
    }
    // All offsets come first, so that all loads are in flight together.
#pragma unroll
    for (int k = 0; k < kOwn; ++k) {
      const Offsets offsets = OffsetsOf(k);
#pragma unroll
      for (int i = 0; i < kPacket; ++i) values.Set(k * kPacket + i, max(offsets.elements[i], 0));
    }
#pragma unroll
    for (uint32_t& word : values.at) word = operand[word];
  }

  // The input has no array. It goes to the tile.
  template <typename Bits>
  __device__ void Store(int, Bits* result, const Values& values) const {
#pragma unroll
    for (int k = 0; k < kOwn; ++k) {
      if ((unwanted_ >> k & 1) != 0) continue;
      Packet<Bits, kPacket> packet;
#pragma unroll
      for (int i = 0; i < kPacket; ++i) packet.elements[i] = values.Get<Bits>(k * kPacket + i);
      if (of_input_) {
        if constexpr (sizeof(Bits) == sizeof(float)) StoreInTile(k, packet);
      } else if ((firsts_[k] & (kPacket - 1)) == 0) {
        *reinterpret_cast<Packet<Bits, kPacket>*>(result + firsts_[k]) = packet;
      } else {
        const Offsets offsets = OffsetsOf(k);
#pragma unroll
        for (int i = 0; i < kPacket; ++i) {
          if (offsets.elements[i] != kOutside) result[offsets.elements[i]] = packet.elements[i];
        }
      }
    }
  }

  __device__ void Keep(int temporary, Values& values) {
#pragma unroll
    for (int k = 0; k < kOwn; ++k) {
      Packet<uint32_t, kPacket> packet;
#pragma unroll
      for (int i = 0; i < kPacket; ++i) packet.elements[i] = values.word(k * kPacket + i);
      Shared(1 + temporary, k) = packet;
    }
  }

  __device__ void Recall(int temporary, Values& values) const {
#pragma unroll
    for (int k = 0; k < kOwn; ++k) {
      const Packet<uint32_t, kPacket> packet = Shared(1 + temporary, k);
#pragma unroll
      for (int i = 0; i < kPacket; ++i) values.word(k * kPacket + i) = packet.elements[i];
    }
  }

 private:
  // The tile comes first, and then the temporaries.
  __device__ static Packet<uint32_t, kPacket>& Shared(int array, int k) {
    return SharedMemory<Packet<uint32_t, kPacket>>()[(array * kOwn + k) * kThreads + threadIdx.x];
  }

  __device__ Offsets OffsetsOf(int k) const {
    const int first = firsts_[k];
    return first == kOutside ? OffsetsAtEdge(tiles_, of_input_, k)
                             : Offsets{first, first + 1, first + 2, first + 3};
  }

  __device__ void StoreInTile(int k, Packet<uint32_t, kPacket> packet) const {
    if (firsts_[k] == kOutside && tiles_.boundary == Boundary::kZero) {
      const Offsets offsets = OffsetsOf(k);
#pragma unroll
      for (int i = 0; i < kPacket; ++i) {
        if (offsets.elements[i] == kOutside) packet.elements[i] = 0;
      }
    }
    Shared(0, k) = packet;
  }

  const PacketTiles& tiles_;
  // Where each packet lies, or kOutside if it is at an edge. One that is not wanted reads the
  // array's first.
  int firsts_[kOwn] = {};
  unsigned unwanted_ = 0;
  bool aligned_ = false;
  bool of_input_ = true;
};

// The taps come in the order of the register kernels, which so give the same bits.
__device__ __forceinline__ void ApplyMask(const PacketTiles& tiles, Values& values) {
  using Samples = Packet<float, kPacket>;
  const int pitch = tiles.columns.tile_inputs.value();
  const int halo = pitch - tiles.columns.tile_outputs.value();
  const Samples* corners[kOwn];
#pragma unroll
  for (int k = 0; k < kOwn; ++k) {
    const Cell cell(tiles, /*of_input=*/false, k);
    corners[k] =
        SharedMemory<Samples>() + (cell.wanted ? cell.tile_row * pitch + cell.tile_column : 0);
  }
  float sums[kOwn][kPacket] = {};
  // Applies one packet of the mask, whose samples begin in `own` and go on in `next`.
  const auto apply = [&](int row, int packet, const Samples(&own)[kOwn], Samples(&next)[kOwn]) {
    const auto weights =
        *reinterpret_cast<const Samples*>(tiles.weights[row * tiles.mask_packets + packet]);
    const unsigned taps = tiles.taps[packet];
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
#pragma unroll
  for (int i = 0; i < kOwn * kPacket; ++i)
    values.Set(i, Values::Pack(sums[i / kPacket][i % kPacket]));
}

// Instruction `sums` stands for the convolution.
__global__ void __launch_bounds__(kThreads, 3)
    ConvolveBetween(const __grid_constant__ Program program,
                    const __grid_constant__ PacketTiles tiles, int sums) {
  TileMemory memory(tiles);
  Interpreter<Values, TileMemory> interpreter(program, memory);
  memory.TurnTo(/*input=*/true);
  for (int at = 0; at < program.size; ++at) {
    if (at != sums) {
      interpreter.Step(program.instructions[at]);
      continue;
    }
    __syncthreads();
    ApplyMask(tiles, interpreter.accumulator());
    memory.TurnTo(/*input=*/false);
  }
}

}  // namespace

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
    program->broadcasts[i] = operand.spec.count() == 1 ? Broadcast({}, {kPacket}) : Broadcast();
  }
  std::ranges::transform(args.results, program->results + 1, &View::data);
  const Instruction* const stores_input =
      std::ranges::find(program->instructions, Instruction::Action::kStore, &Instruction::action);
  const int shared_bytes =
      (1 + program->temporaries) * PacketTiles::kPackets * kPacket * sizeof(float);
  return Launch(cuda, {tiles.blocks, dim3(kThreads), shared_bytes}, ConvolveBetween, *program,
                tiles, static_cast<int>(stores_input - program->instructions) + 1);
}

}  // namespace gpulane
