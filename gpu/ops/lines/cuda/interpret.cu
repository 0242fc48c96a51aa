// A block interprets the program on some lines, which stay in its threads' registers while they are
// reduced. For a line that is too long for that, it leaves the total of its part.
#include "gpu/device/cuda/afresh.cuh"
#include "gpu/device/cuda/packets.cuh"
#include "gpu/ops/lines/cuda/kernels.cuh"
#include "gpu/ops/lines/cuda/line_share.cuh"
#include "gpu/ops/transform/interpreter.h"

namespace gpulane {
namespace {

using Kind = Reduce::Kind;

constexpr int kPacket = LineTiling::kPacket;

int ThreadsOf(const LineTiling& tiling) { return RoundUp(tiling.threads(), kWarp); }

// After its cells for reductions, a thread has the temporaries of its totals and of its elements.
constexpr int kLeadingCells = LineShare<1>::kCells + Program::kMaxTemporaries;

int SharedBytes(const LineProgram& program) {
  return ThreadsOf(program.tiling) *
         (kLeadingCells * sizeof(double) + program.temporaries * LineTiling::kBytesPerThread);
}

__device__ uint64_t& KeptTotal(int temporary) {
  const int cell = LineShare<1>::kCells + temporary;
  return SharedMemory<uint64_t>()[cell * blockDim.x + threadIdx.x];
}

// The Memory of the interpreter of totals. Its operands have one element.
template <typename Share>
struct TotalMemory {
  template <typename Bits, typename Values>
  __device__ void Load(const Bits* operand, const Broadcast&, Values& values) const {
    values.Set(0, *operand);
  }
  template <typename Bits, typename Values>
  __device__ void Store(int, Bits* result, const Values& values) const {
    if (share.leads()) result[share.total()] = values.template Get<Bits>(0);
  }
  __device__ void Keep(int temporary, auto& values) { KeptTotal(temporary) = values.word(0); }
  __device__ static uint64_t Total(int temporary) { return KeptTotal(temporary); }
  // Its temporaries are all totals.
  __device__ void Recall(int, auto&) const { __builtin_unreachable(); }

  const Share& share;
};

// That of the interpreter of elements.
template <typename Values>
struct ElementMemory {
  using Word = Values::Word;
  static constexpr int kCount = Values::kCount;
  static constexpr int kWide = 16 / sizeof(Word);

  template <typename Bits>
  __device__ void Load(const Bits* operand, const Broadcast& broadcast, Values& values) const {
    const LineTiling& tiling = share.tiling();
    // Past its last element, a thread reads that again. If the compiler saw so, it would copy the
    // element instead, and each load would have to wait for the one before.
    const auto has = [count = share.count()](int i) { return Afresh(i < count ? 1 : 0); };
    if (tiling.run == kPacket && broadcast.dense()) {
      operand += share.first();
#pragma unroll
      for (int i = 0; i < kCount; i += kPacket) {
        const auto packet = *reinterpret_cast<const Packet<Bits, kPacket>*>(operand);
#pragma unroll
        for (int j = 0; j < kPacket; ++j) values.Set(i + j, packet.elements[j]);
        operand += has(i + kPacket) * kPacket * tiling.lanes;
      }
      return;
    }
    int64_t offset = share.first();
    // From one of the line's positions to the next.
    int64_t step = tiling.layout.inner;
    if (!broadcast.dense()) {
      offset = broadcast.From(share.first()).offset;
      step = broadcast.From(share.first() + step).offset - offset;
    }
    const int64_t to_next_run = step * (tiling.run * (tiling.lanes - 1) + 1);
    if (tiling.run == 1) step = to_next_run;
    operand += offset;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      values.Set(i, *operand);
      operand += has(i + 1) * ((i + 1) % kPacket == 0 ? to_next_run : step);
    }
  }

  template <typename Bits>
  __device__ void Store(int, Bits* result, const Values& values) const {
    const LineTiling& tiling = share.tiling();
    const int count = share.count();
    result += share.first();
    if (tiling.run == kPacket) {
#pragma unroll
      for (int i = 0; i < kCount; i += kPacket, result += kPacket * tiling.lanes) {
        Packet<Bits, kPacket> packet;
#pragma unroll
        for (int j = 0; j < kPacket; ++j) packet.elements[j] = values.template Get<Bits>(i + j);
        if (i < count) *reinterpret_cast<Packet<Bits, kPacket>*>(result) = packet;
      }
      return;
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i, result += tiling.lanes * tiling.layout.inner) {
      if (i < count) *result = values.template Get<Bits>(i);
    }
  }

  __device__ void Keep(int temporary, Values& values) {
#pragma unroll
    for (int i = 0; i < kCount; i += kWide) {
      Packet<Word, kWide> packet;
#pragma unroll
      for (int j = 0; j < kWide; ++j) packet.elements[j] = values.word(i + j);
      Temporary(temporary, i) = packet;
    }
  }

  __device__ void Recall(int temporary, Values& values) const {
#pragma unroll
    for (int i = 0; i < kCount; i += kWide) {
      const Packet<Word, kWide> packet = Temporary(temporary, i);
#pragma unroll
      for (int j = 0; j < kWide; ++j) values.word(i + j) = packet.elements[j];
    }
  }

  __device__ static uint64_t Total(int temporary) { return KeptTotal(temporary); }

  __device__ static Packet<Word, kWide>& Temporary(int temporary, int i) {
    const int row = kLeadingCells / 2 + temporary * (kCount / kWide) + i / kWide;
    return SharedMemory<Packet<Word, kWide>>()[row * blockDim.x + threadIdx.x];
  }

  const LineShare<kCount>& share;
};

template <typename Word>
__global__ void __launch_bounds__(LineTiling::kMaxThreads)
    InterpretLines(const __grid_constant__ Program program, const __grid_constant__ Lines lines) {
  using Elements = Words<Word, LineTiling::kBytesPerThread / sizeof(Word), Weight::kLight>;
  using Total = Words<Word, 1, Weight::kLight>;
  const LineShare<Elements::kCount> share(lines);
  ElementMemory<Elements> element_memory{share};
  TotalMemory<decltype(share)> total_memory{share};
  Interpreter<Elements, decltype(element_memory)> elements(program, element_memory);
  Interpreter<Total, decltype(total_memory)> totals(program, total_memory);
  for (int at = 0; at < program.size; ++at) {
    const Instruction& instruction = program.instructions[at];
    if (!instruction.on_totals) {
      elements.Step(instruction);
    } else if (instruction.action != Instruction::Action::kReduce) {
      totals.Step(instruction);
    } else {
      Total::ByPrecision(instruction.type, [&]<typename T>(T) {
        const double total = share.Total(instruction.index, [&](int i) {
          return Elements::template Unpack<T>(elements.accumulator().at[i]);
        });
        totals.accumulator().Set(0, Total::Pack(static_cast<T>(total)));
      });
    }
  }
}

// The parts of a mean are divided by the whole length already, so they only have to be added.
absl::Status CombineParts(Stages<CudaContext>& stages, Kind kind, const View& of_parts,
                          const View& result) {
  const Reduce combine{kind == Kind::kMean ? Kind::kSum : kind, 1};
  if (result.spec.dtype == DType::kFloat64) return stages.Do(combine, {of_parts}, {result});
  const View totals = stages.NewArray({DType::kFloat64, result.spec.shape});
  RETURN_IF_ERROR(stages.Do(combine, {of_parts}, {totals}));
  return stages.Do(Elementwise::Cast(DType::kFloat64, result.spec.dtype), {totals}, {result});
}

}  // namespace

bool CanInterpret(const CudaContext& cuda, const LineProgram& program) {
  return SharedBytes(program) <= cuda.max_shared_bytes && program.tiling.blocks() <= kMaxBlocks;
}

absl::Status Interpret(Stages<CudaContext>& stages, const LineProgram& program,
                       const KernelArgs& args) {
  const LineTiling& tiling = program.tiling;
  const View of_parts =
      tiling.parts == 1
          ? View()
          : stages.NewArray(
                {DType::kFloat64, {tiling.layout.outer, tiling.parts, tiling.layout.inner}});
  RETURN_IF_ERROR(stages.Queue([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const Program bound, Bind(program.pass, args, program.shape));
    return Launch(stages.context(),
                  {tiling.blocks(), dim3(ThreadsOf(tiling)), SharedBytes(program)},
                  program.wide ? InterpretLines<uint64_t> : InterpretLines<uint32_t>, bound,
                  Lines(program, of_parts.as<double>()));
  }));
  if (tiling.parts == 1) return absl::OkStatus();
  return CombineParts(stages, program.reductions[0].kind, of_parts, args.results.back());
}

}  // namespace gpulane
