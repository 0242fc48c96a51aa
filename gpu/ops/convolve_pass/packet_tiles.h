#pragma once

#include "gpu/array/divisor.h"
#include "gpu/ops/convolve/geometry.h"

namespace gpulane {

// How a GPU's blocks share out a ConvolvePass. To them the arrays are [images, rows, columns], in
// which a few interleaved channels are part of the columns. A block has one tile of kPackets
// packets of the input, and computes the outputs whose windows lie in that. Under a mask of one
// row, a thread's packets lie in one row too. Otherwise they are stacked, so that their windows
// overlap.
struct PacketTiles {
  static constexpr int kThreads = 256;
  // Of neighbouring columns.
  static constexpr int kPacket = 4;
  static constexpr int kPacketsOfThread = 4;
  static constexpr int kPackets = kThreads * kPacketsOfThread;
  // With more, a tile would not fit the shared memory that every GPU has.
  static constexpr int kMaxTemporaries = 2;
  // Of the input, for one packet of outputs. With more, separate passes are quicker.
  static constexpr int kMaxPacketsRead = 21;

  struct Axis {
    int length;
    int outputs;
    // As in ConvolvedAxis. That of the columns is rounded down to a packet's.
    int origin;
    // The outputs that this launch computes.
    int begin;
    int end;
    // A tile's inputs and outputs, and the step from one of a thread's packets to the next. Those
    // of columns are in packets.
    int tile_inputs = 1;
    int tile_outputs = 1;
    int step = 0;
    ShortDivisor tiles = ShortDivisor(1);
  };

  // Whether a whole convolution can run so, in less time than it would take beside so many passes.
  static bool Suit(const Geometry& g, int passes);

  // For one launch of such a convolution. `mask` is on the host.
  PacketTiles(const Geometry& g, const float* mask);

  int first_image;
  int64_t blocks;
  Axis rows;
  Axis columns;
  // The threads of a block that have the same rows.
  ShortDivisor abreast = ShortDivisor(1);
  // From one tap of a row to the next.
  int spacing;
  Boundary boundary;

  // The mask, in the packets of the columns that one output's window reaches.
  int mask_rows;
  int mask_packets;
  // A bit for each column that has a tap. A zero in its place would spread a NaN.
  uint32_t taps[CeilDiv(kMaxPacketsRead, 32 / kPacket)] = {};
  alignas(16) float weights[kMaxPacketsRead][kPacket] = {};
};

}  // namespace gpulane
