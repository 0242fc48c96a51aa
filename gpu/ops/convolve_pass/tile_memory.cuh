// Where a thread's packets lie, in the arrays and in its block's tile.
#pragma once

#include "gpu/device/cuda/packets.cuh"
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/convolve_pass/packet_tiles.h"
#include "gpu/ops/transform/broadcast.h"
#include "gpu/ops/transform/words.h"

namespace gpulane::convolve_pass {

inline constexpr int kThreads = PacketTiles::kThreads;
inline constexpr int kPacket = PacketTiles::kPacket;
inline constexpr int kOwn = PacketTiles::kPacketsOfThread;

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
inline __device__ __noinline__ Offsets OffsetsAtEdge(const PacketTiles& tiles, bool of_input,
                                                     int own) {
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

}  // namespace gpulane::convolve_pass
