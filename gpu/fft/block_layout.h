// How BlockFft shares 2^bits numbers out, for the host code that chooses a size.
#pragma once

namespace gpulane {

// A thread holds 2^this numbers.
constexpr int BlockRadixBits(int bits) { return bits > 12 ? 5 : 4; }

// The most for which a thread's numbers, of this many bytes each, take half of its registers.
constexpr int MaxBlockBits(int number_size) { return number_size > 8 ? 12 : 14; }

// How many fit its shared memory, which has one of padding for each thread.
constexpr int BlockSharedNumbers(int bits) {
  return (1 << bits) + (1 << (bits - BlockRadixBits(bits)));
}

}  // namespace gpulane
