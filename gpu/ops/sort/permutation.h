#pragma once

#include "gpu/array/host_device.h"
#include "gpu/ops/sort/sort.h"

namespace gpulane {

// Whether a sort returns all of the sorted keys, and nothing else.
inline bool KeysOnly(const Sort& op, const ArraySpec& keys, size_t operands) {
  return !op.indices && operands == 1 && op.top >= LayoutAround(keys, op.axis).length;
}

// Writes a sort's results once the order is known.
class Permutation {
 public:
  Permutation(const Sort& op, const KernelArgs& args) {
    const View* result = args.results.data();
    if (op.sorted) keys_ = Column(args.operands[0], *result++);
    if (op.indices) indices_ = (result++)->as<int64_t>();
    if (args.operands.size() > 1) payload_ = Column(args.operands[1], *result);
  }

  // The element at offset `from`, which is `position` along the axis, belongs at offset `to`.
  GPULANE_HOST_DEVICE void Place(int64_t from, int64_t position, int64_t to) const {
    keys_.Move(from, to);
    PlaceBesideKey(from, position, to);
  }

  // The same, for a kernel that writes the sorted keys itself.
  GPULANE_HOST_DEVICE void PlaceBesideKey(int64_t from, int64_t position, int64_t to) const {
    payload_.Move(from, to);
    if (indices_ != nullptr) indices_[to] = position;
  }

 private:
  // An array to reorder, bit for bit.
  struct Column {
    Column() = default;
    Column(const View& operand, const View& result)
        : input(operand.data), output(result.data), width(SizeOf(operand.spec.dtype)) {}

    template <typename Bits>
    GPULANE_HOST_DEVICE void MoveAs(int64_t from, int64_t to) const {
      static_cast<Bits*>(output)[to] = static_cast<const Bits*>(input)[from];
    }

    GPULANE_HOST_DEVICE void Move(int64_t from, int64_t to) const {
      if (width == 0) return;
      if (width == 4) return MoveAs<uint32_t>(from, to);
      if (width == 8) return MoveAs<uint64_t>(from, to);
      if (width == 2) return MoveAs<uint16_t>(from, to);
      width == 1 ? MoveAs<uint8_t>(from, to) : MoveAs<Unsigned<16>>(from, to);
    }

    const void* input = nullptr;
    void* output = nullptr;
    int width = 0;
  };

  Column keys_;
  Column payload_;
  int64_t* indices_ = nullptr;
};

}  // namespace gpulane
