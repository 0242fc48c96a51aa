// A block interprets the program on one tile. A thread has 64 bytes of words, as packets of 16
// bytes a block apart: enough loads in flight to fill the bus, and enough work for each
// instruction to hide its decoding.
#include "gpu/device/cuda/afresh.cuh"
#include "gpu/device/cuda/packets.cuh"
#include "gpu/ops/transform/interpreter.h"
#include "gpu/ops/transform/lone_function.cuh"

namespace gpulane {
namespace {

constexpr int kThreads = 128;
constexpr int kBytesPerThread = 64;

__device__ __noinline__ int64_t OffsetOfFar(const Broadcast& broadcast, int64_t index) {
  return broadcast.From(index).offset;
}

// A program waits for each operand in turn. Too few bytes are then in flight if those are narrow,
// if all but one are broadcast, or if few blocks are resident, as of heavy programs. So a block
// asks the cache for the first two operands of a later tile. Other programs would lose up to a
// tenth by that on an H100.
class Lookahead {
 public:
  explicit Lookahead(const Program& program) {
    const std::span instructions(program.instructions, program.size);
    const auto loads = [&](bool dense) {
      return std::ranges::count_if(instructions, [&](const Instruction& each) {
        return each.source == Instruction::Source::kOperand &&
               program.broadcasts[each.index].dense() == dense;
      });
    };
    const bool any = (program.complex && program.wide) || (loads(true) == 1 && loads(false) > 0);
    const int widest = any ? 16 : program.weight == Weight::kHeavy && !program.wide ? 4 : 2;
    size_t count = 0;
    for (const Instruction& each : instructions) {
      if (each.source == Instruction::Source::kOperand && program.broadcasts[each.index].dense() &&
          each.type.size <= widest && count < std::size(operands_))
        operands_[count++] = {static_cast<const char*>(program.operands[each.index]),
                              each.type.size};
    }
  }

  __device__ void Prefetch(Range range, int tile) const {
    const int64_t first = range.begin + (int64_t{blockIdx.x} + kTilesAhead) * tile;
    const int64_t end = min(first + tile, range.end);
#pragma unroll
    for (const auto [elements, size] : operands_) {
      const int64_t at = first * size + threadIdx.x * kBytesPerThread;
      if (at < end * size) asm volatile("prefetch.global.L2 [%0];" ::"l"(elements + at));
    }
  }

 private:
  static constexpr int kTilesAhead = 256;

  struct {
    const char* elements = nullptr;
    int size = 0;
  } operands_[2];
};

template <typename Values>
class ThreadMemory {
 public:
  using Word = Values::Word;
  static constexpr int kCount = Values::kCount;
  static constexpr int kTile = kThreads * kCount;
  static constexpr int kPacket = 16 / sizeof(Word) * kCount / Values::kWords;

  __device__ ThreadMemory(Range range, Word* temporaries)
      : temporaries_(temporaries + threadIdx.x) {
    const int64_t tile = range.begin / kPacket * kPacket + int64_t{blockIdx.x} * kTile;
    const int own = threadIdx.x * kPacket;
    first_ = tile + own;
    begin_ = max(range.begin - tile, int64_t{0}) - own;
    end_ = min(range.end - tile, int64_t{kTile}) - own;
  }

  template <typename Bits>
  __device__ void Load(const Bits* operand, const Broadcast& broadcast, Values& values) const {
    if (full() && broadcast.dense()) {
#pragma unroll
      for (int i = 0; i < kCount; i += kPacket) {
        const auto packet =
            *reinterpret_cast<const Packet<Bits, kPacket>*>(operand + first_ + Place(i));
#pragma unroll
        for (int j = 0; j < kPacket; ++j) values.Set(i + j, packet.elements[j]);
      }
      return;
    }
    // Past the launch's last element, it reads for that one.
    const auto index = [&, last = Afresh(end_ - 1)](int i) { return first_ + min(Place(i), last); };
    if (!broadcast.is_short()) [[unlikely]] {
#pragma unroll
      for (int i = 0; i < kCount; ++i) values.Set(i, operand[OffsetOfFar(broadcast, index(i))]);
      return;
    }
    // The unsigned sums may wrap on the way.
    unsigned offsets[kCount];
    const auto find = [&](auto apart) {
#pragma unroll
      for (int i = 0; i < kCount; i += apart) offsets[i] = int(index(i)) * broadcast.step();
#pragma unroll 1
      for (int at = 0; at < broadcast.size(); ++at) {
        const Broadcast::Term& term = broadcast.term(at);
#pragma unroll
        for (int i = 0; i < kCount; i += apart)
          offsets[i] += term.short_period.Quotient(int(index(i))) * unsigned(term.factor);
      }
    };
    if (full() && (broadcast.size() == 0 || broadcast.term(0).period % kPacket == 0)) {
      find(std::integral_constant<int, kPacket>());
#pragma unroll
      for (int i = 0; i < kCount; ++i)
        offsets[i] = offsets[i / kPacket * kPacket] + i % kPacket * broadcast.step();
    } else {
      find(std::integral_constant<int, 1>());
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) values.Set(i, operand[offsets[i]]);
  }

  template <typename Bits>
  __device__ void Store(int, Bits* result, const Values& values) const {
    result += first_;
    if (full()) {
#pragma unroll
      for (int i = 0; i < kCount; i += kPacket) {
        Packet<Bits, kPacket> packet;
#pragma unroll
        for (int j = 0; j < kPacket; ++j) packet.elements[j] = values.template Get<Bits>(i + j);
        *reinterpret_cast<Packet<Bits, kPacket>*>(result + Place(i)) = packet;
      }
      return;
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (Inside(i)) result[Place(i)] = values.template Get<Bits>(i);
    }
  }

  // A thread reads only what it wrote itself, so temporaries need no barrier.
  __device__ void Keep(int temporary, Values& values) {
#pragma unroll
    for (int i = 0; i < Values::kWords; ++i) Temporary(temporary, i) = values.word(i);
  }

  __device__ void Recall(int temporary, Values& values) const {
#pragma unroll
    for (int i = 0; i < Values::kWords; ++i) values.word(i) = Temporary(temporary, i);
  }

 private:
  // Where the thread's element i lies, from its first.
  __device__ static constexpr int Place(int i) {
    return i / kPacket * kPacket * kThreads + i % kPacket;
  }
  __device__ bool Inside(int i) const { return Place(i) >= begin_ && Place(i) < end_; }
  __device__ bool full() const { return Inside(0) && Inside(kCount - 1); }
  __device__ Word& Temporary(int temporary, int i) const {
    return temporaries_[(temporary * Values::kWords + i) * kThreads];
  }

  Word* temporaries_;
  int64_t first_;
  // The launch's range, from `first_` and within the tile.
  int begin_;
  int end_;
};

template <typename Values, int kResidentBlocks>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    Interpret(const __grid_constant__ Program program, Range range, Lookahead lookahead) {
  extern __shared__ uint64_t temporaries[];
  lookahead.Prefetch(range, ThreadMemory<Values>::kTile);
  ThreadMemory<Values> memory(range, reinterpret_cast<Values::Word*>(temporaries));
  Interpreter<Values, ThreadMemory<Values>>(program, memory).Run();
}

template <typename Values, int kResidentBlocks>
absl::Status LaunchInterpreter(const CudaContext& cuda, const Program& program, Range range) {
  using Memory = ThreadMemory<Values>;
  const Grid grid{.blocks = CeilDiv(range.size() + range.begin % Memory::kPacket, Memory::kTile),
                  .threads = dim3(kThreads),
                  .shared_bytes = program.temporaries * kThreads * kBytesPerThread};
  return Launch(cuda, grid, Interpret<Values, kResidentBlocks>, program, range, Lookahead(program));
}

template <typename Word>
absl::Status LaunchProgram(const CudaContext& cuda, const Program& program, Range range) {
  constexpr int kWords = kBytesPerThread / sizeof(Word);
  if (program.complex)
    return LaunchInterpreter<ComplexWords<Word, kWords / 2>, 4>(cuda, program, range);
  if (program.weight == Weight::kHeavy)
    return LaunchInterpreter<Words<Word, kWords, Weight::kHeavy>, 5>(cuda, program, range);
  return LaunchInterpreter<Words<Word, kWords, Weight::kLight>, 7>(cuda, program, range);
}

}  // namespace

absl::StatusOr<Method> Elementwise::Choose(const CudaContext&, Operands operands) const {
  return MethodFor(operands);
}

absl::Status Elementwise::Run(const CudaContext& cuda, const KernelArgs& args) const {
  ASSIGN_OR_RETURN(const Program program, Bind(*this, args, args.results[0].spec.shape));
  if (const auto launched = LaunchLoneFunction(cuda, program, nodes.back(), args.part.rows))
    return *launched;
  return (program.wide ? LaunchProgram<uint64_t> : LaunchProgram<uint32_t>)(cuda, program,
                                                                            args.part.rows);
}

}  // namespace gpulane
