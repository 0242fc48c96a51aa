// A block interprets the program on one tile. A thread has 64 bytes of words, as packets of four
// neighbours a block apart: enough loads in flight to fill the bus, and enough work for each
// instruction to hide its decoding.
#include "gpu/device/cuda/map.cuh"
#include "gpu/ops/transform/interpreter.h"

namespace gpulane {
namespace {

constexpr int kThreads = 128;
constexpr int kPacket = 4;
template <typename Word>
constexpr int kCount = 64 / sizeof(Word);
template <typename Word>
constexpr int kTile = kThreads * kCount<Word>;

template <typename Word>
class ThreadMemory {
 public:
  using Values = Words<Word, kCount<Word>>;

  __device__ ThreadMemory(Range range, Word* temporaries)
      : temporaries_(temporaries + threadIdx.x) {
    const int64_t tile = range.begin / kPacket * kPacket + int64_t{blockIdx.x} * kTile<Word>;
    const int own = threadIdx.x * kPacket;
    first_ = tile + own;
    begin_ = max(range.begin - tile, int64_t{0}) - own;
    end_ = min(range.end - tile, int64_t{kTile<Word>}) - own;
  }

  template <typename Bits>
  __device__ void Load(const Bits* operand, const Broadcast& broadcast, Values& values) const {
    if (full() && broadcast.dense()) {
#pragma unroll
      for (int i = 0; i < kCount<Word>; i += kPacket) {
        const auto packet =
            *reinterpret_cast<const Packet<Bits, kPacket>*>(operand + first_ + Place(i));
#pragma unroll
        for (int j = 0; j < kPacket; ++j) values.at[i + j] = packet.elements[j];
      }
      return;
    }
    Broadcast::Stretch stretch = {};
#pragma unroll
    for (int i = 0; i < kCount<Word>; ++i) {
      if (i % kPacket == 0 || stretch.length == 0) stretch = broadcast.From(first_ + Place(i));
      values.at[i] = Inside(i) ? operand[stretch.offset] : 0;
      stretch.offset += stretch.step;
      --stretch.length;
    }
  }

  template <typename Bits>
  __device__ void Store(Bits* result, const Values& values) const {
    result += first_;
    if (full()) {
#pragma unroll
      for (int i = 0; i < kCount<Word>; i += kPacket) {
        Packet<Bits, kPacket> packet;
#pragma unroll
        for (int j = 0; j < kPacket; ++j) packet.elements[j] = values.at[i + j];
        *reinterpret_cast<Packet<Bits, kPacket>*>(result + Place(i)) = packet;
      }
      return;
    }
#pragma unroll
    for (int i = 0; i < kCount<Word>; ++i) {
      if (Inside(i)) result[Place(i)] = values.at[i];
    }
  }

  // A thread reads only what it wrote itself, so temporaries need no barrier.
  __device__ void Keep(int temporary, const Values& values) {
#pragma unroll
    for (int i = 0; i < kCount<Word>; ++i) Temporary(temporary, i) = values.at[i];
  }

  __device__ void Recall(int temporary, Values& values) const {
#pragma unroll
    for (int i = 0; i < kCount<Word>; ++i) values.at[i] = Temporary(temporary, i);
  }

 private:
  // Where the thread's element i lies, from its first.
  __device__ static constexpr int Place(int i) {
    return i / kPacket * kPacket * kThreads + i % kPacket;
  }
  __device__ bool Inside(int i) const { return Place(i) >= begin_ && Place(i) < end_; }
  __device__ bool full() const { return Inside(0) && Inside(kCount<Word> - 1); }
  __device__ Word& Temporary(int temporary, int i) const {
    return temporaries_[temporary * kTile<Word> + i * kThreads];
  }

  Word* temporaries_;
  int64_t first_;
  // The launch's range, from `first_` and within the tile.
  int begin_;
  int end_;
};

template <typename Word, Weight kWeight>
__global__ void __launch_bounds__(kThreads, kWeight == Weight::kLight ? 7 : 5)
    Interpret(const __grid_constant__ Program program, Range range) {
  extern __shared__ uint64_t temporaries[];
  ThreadMemory<Word> memory(range, reinterpret_cast<Word*>(temporaries));
  Interpreter<Word, kCount<Word>, kWeight, ThreadMemory<Word>>(program, memory).Run();
}

template <typename Word>
absl::Status LaunchProgram(const CudaContext& cuda, const Program& program, Range range) {
  const Grid grid{.blocks = CeilDiv(range.size() + range.begin % kPacket, kTile<Word>),
                  .threads = dim3(kThreads),
                  .shared_bytes = program.temporaries * kTile<Word> * int{sizeof(Word)}};
  const bool light = program.weight == Weight::kLight;
  return Launch(cuda, grid,
                light ? Interpret<Word, Weight::kLight> : Interpret<Word, Weight::kHeavy>, program,
                range);
}

}  // namespace

absl::StatusOr<Method> Elementwise::Choose(const CudaContext&, Operands operands) const {
  return MethodFor(operands);
}

absl::Status Elementwise::Run(const CudaContext& cuda, const KernelArgs& args) const {
  ASSIGN_OR_RETURN(const Program program, Bind(*this, args));
  return (program.wide ? LaunchProgram<uint64_t> : LaunchProgram<uint32_t>)(cuda, program,
                                                                            args.part.rows);
}

}  // namespace gpulane
