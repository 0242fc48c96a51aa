// Groups without sorting, for integer keys that lie close together.
#pragma once

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/groups/groups.h"

namespace gpulane {

class GroupTables {
 public:
  // Keys have to span fewer values than this.
  static constexpr int kSlots = 1024;

  // The least and the largest, as order keys.
  struct Ends {
    uint64_t low;
    uint64_t high;
  };

  // For operands that begin with values and as many integer keys, of which there is at least one.
  GroupTables(const CudaContext& cuda, const ArraySpec& values, ScratchCursor& scratch);

  // This waits for the stream.
  absl::StatusOr<Ends> Survey(const View& keys) const;

  // Either says which result each key has. The first follows Survey(), and writes the distinct keys
  // and their number. With the second, a key below `count` is its result's position.
  absl::Status NumberDistinctKeys(Ends ends, const View& distinct, int64_t* count) const;
  absl::Status NumberFromZero(int count) const;

  absl::Status Fold(const Reduce& reduction, const View& values, const View& keys,
                    void* results) const;

  struct Findings;

 private:
  const CudaContext& cuda_;
  const int64_t warps_;
  Findings* findings_;
  // For each slot, or -1.
  int* outputs_;
  void* means_;
  void* states_;
};

}  // namespace gpulane
