// A block interprets the first side of the program into a tile in shared memory, convolves that,
// and interprets the other side on the sums.
#include <bit>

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

// One of this thread's packets, of the input or of the outputs.
struct Cell {
  // Its first.
  __device__ Cell(const PacketTiles& tiles, bool of_input) : image(blockIdx.x) {
    const PacketTiles::Axis& rows = tiles.rows;
    const PacketTiles::Axis& columns = tiles.columns;
    const bool stacked = rows.step != 0;
    int tile_row = threadIdx.x;
    const int tile_column = tiles.abreast.Split(tile_row);
    if (stacked) tile_row *= kOwn;
    place = tile_row * columns.tile_inputs + tile_column;
    const int packet =
        columns.begin / kPacket + columns.tiles.Split(image) * columns.tile_outputs + tile_column;
    column = packet * kPacket;
    row = rows.begin + rows.tiles.Split(image) * rows.tile_outputs + tile_row;
    image += tiles.first_image;
    int rows_left = min(rows.tile_outputs - tile_row, rows.end - row);
    int packets_left =
        min(columns.tile_outputs - tile_column, (columns.end + kPacket - 1) / kPacket - packet);
    if (of_input) {
      row += rows.origin;
      column += columns.origin;
      rows_left += rows.tile_inputs - rows.tile_outputs;
      packets_left += columns.tile_inputs - columns.tile_outputs;
    }
    left = min(rows_left, packets_left) <= 0 ? 0 : stacked ? rows_left : packets_left;
  }

  // The one that is so many steps further on.
  __device__ Cell After(const PacketTiles& tiles, int steps) const {
    Cell cell = *this;
    cell.row += steps * tiles.rows.step;
    cell.column += steps * tiles.columns.step * kPacket;
    cell.place += steps * (tiles.rows.step * tiles.columns.tile_inputs + tiles.columns.step);
    cell.left -= steps * (tiles.rows.step + tiles.columns.step);
    return cell;
  }

  __device__ bool wanted() const { return left > 0; }

  // In the tile, where an output's is that of its window's corner.
  int place;
  // In the array, where the input's may lie outside.
  int image;
  int row;
  int column;
  // The wanted packets from here on, in the direction of the steps.
  int left;
};

// For a packet at an edge. It gives kOutside for a zero of the boundary, and for an output that the
// launch does not compute.
__device__ __noinline__ Offsets OffsetsAtEdge(const PacketTiles& tiles, bool of_input, int own) {
  const Cell cell = Cell(tiles, of_input).After(tiles, own);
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
  __device__ explicit TileMemory(const PacketTiles& tiles)
      : tiles_(tiles), cell_(tiles, /*of_input=*/true) {
    Locate();
  }

  __device__ void TurnToOutputs() {
    of_input_ = false;
    cell_ = Cell(tiles_, of_input_);
    Locate();
  }

  __device__ Cell cell(int k) const { return cell_.After(tiles_, k); }

  template <typename Bits>
  __device__ void Load(const Bits* operand, const Broadcast& broadcast, Values& values) const {
    if (!broadcast.dense()) return values.Fill({*operand, 0});
    if (aligned()) {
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
      if (!cell(k).wanted()) continue;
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
      Temporary(temporary, k) = packet;
    }
  }

  __device__ void Recall(int temporary, Values& values) const {
#pragma unroll
    for (int k = 0; k < kOwn; ++k) {
      const Packet<uint32_t, kPacket> packet = Temporary(temporary, k);
#pragma unroll
      for (int i = 0; i < kPacket; ++i) values.word(k * kPacket + i) = packet.elements[i];
    }
  }

 private:
  // They follow the tile.
  __device__ static Packet<uint32_t, kPacket>& Temporary(int temporary, int k) {
    const int packet = (1 + temporary) * kOwn + k;
    return SharedMemory<Packet<uint32_t, kPacket>>()[packet * kThreads + threadIdx.x];
  }

  __device__ void Locate() {
    const PacketTiles::Axis& rows = tiles_.rows;
    const PacketTiles::Axis& columns = tiles_.columns;
    const int height = of_input_ ? rows.length : rows.outputs;
    const int width = of_input_ ? columns.length : columns.outputs;
    const auto inside = [&](const Cell& first, const Cell& last) {
      return first.row >= 0 && last.row < height &&
             first.column >= (of_input_ ? 0 : columns.begin) &&
             last.column + kPacket <= (of_input_ ? width : columns.end);
    };
    // It may wrap for a packet that is not wanted.
    const unsigned first = (cell_.image * unsigned(height) + cell_.row) * width + cell_.column;
    const unsigned stride = rows.step * width + columns.step * kPacket;
#pragma unroll
    for (int k = 0; k < kOwn; ++k) firsts_[k] = cell(k).wanted() ? first + k * stride : 0;
    if (inside(cell_, cell(kOwn - 1))) return;
#pragma unroll
    for (int k = 0; k < kOwn; ++k) {
      if (cell(k).wanted() && !inside(cell(k), cell(k))) firsts_[k] = kOutside;
    }
  }

  __device__ bool aligned() const {
    int bits = 0;
#pragma unroll
    for (const int first : firsts_) bits |= first;
    return (bits & (kPacket - 1)) == 0;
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
    SharedMemory<Packet<uint32_t, kPacket>>()[cell(k).place] = packet;
  }

  const PacketTiles& tiles_;
  Cell cell_;
  // Where each packet lies, or kOutside if it is at an edge. One that is not wanted reads the
  // array's first.
  int firsts_[kOwn] = {};
  bool of_input_ = true;
};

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
}

// Tells whether the mask has that pattern and so many rows, where 0 stands for any number, and then
// adds its taps. A row of samples is read once for all of the thread's packets.
template <uint32_t kPattern, int kRows = 0>
__device__ __forceinline__ bool AddPattern(const PacketTiles& tiles, const Cell& cell, Sums& sums) {
  constexpr int kLastTap = std::bit_width(kPattern) - 1;
  constexpr int kRead = 1 + CeilDiv(kLastTap, kPacket);
  const int mask_rows = kRows > 0 ? kRows : tiles.mask_rows;
  if (tiles.pattern != kPattern || tiles.mask_rows != mask_rows) return false;
  if (!cell.wanted()) return true;
#pragma unroll(kRows > 0 ? kRows + kOwn : 1)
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
