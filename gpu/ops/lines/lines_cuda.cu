// A block interprets the program on some lines, which stay in its threads' registers while they are
// reduced. For a line that is too long for that, it leaves the total of its part.
#include <cmath>

#include "gpu/array/divisor.h"
#include "gpu/device/cuda/launch.cuh"
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/lines/line_program.h"
#include "gpu/ops/lines/step_by_step.h"
#include "gpu/ops/transform/interpreter.h"

namespace gpulane {
namespace {

using Kind = Reduce::Kind;

constexpr int kWarp = 32;

// What a launch needs beside its Program.
struct Lines {
  struct Reduction {
    Kind kind;
    // Of a mean or a variance.
    double divisor;
  };

  LineTiling tiling;
  // So many lanes gather the totals of all, which is about their square root.
  int gatherers;
  Reduction reductions[LineProgram::kMaxReductions];
  // A bit for each result that has one element for each line.
  unsigned totals;
  // [outer, parts, inner], if there are several parts.
  double* of_parts;
};

int ThreadsOf(const LineTiling& tiling) { return RoundUp(tiling.threads(), kWarp); }

// A thread has two cells for reductions, and its temporaries.
int SharedBytes(const LineProgram& program) {
  return ThreadsOf(program.tiling) *
         (2 * sizeof(double) + program.temporaries * LineTiling::kBytesPerThread);
}

struct Add {
  template <typename T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

struct Greater {
  template <typename T>
  __device__ T operator()(T a, T b) const {
    return a >= b || IsNan(a) ? a : b;
  }
};

template <typename Values>
class LineMemory {
 public:
  using Word = Values::Word;
  static constexpr int kCount = Values::kCount;

  __device__ LineMemory(const Lines& lines, int temporaries) : lines_(lines) {
    const LineTiling& tiling = lines.tiling;
    const AxisLayout& layout = tiling.layout;
    const unsigned column = threadIdx.x % tiling.columns;
    const unsigned slab = threadIdx.x / tiling.columns / tiling.lanes;
    lane_ = threadIdx.x / tiling.columns - slab * tiling.lanes;
    const auto bands = static_cast<unsigned>(tiling.bands);
    const auto parts = static_cast<unsigned>(tiling.parts);
    const int64_t inner = int64_t{blockIdx.x % bands} * tiling.columns + column;
    const int64_t part = blockIdx.x / bands % parts;
    const int64_t outer = int64_t{blockIdx.x / bands / parts} * tiling.slabs + slab;
    const int64_t position = part * tiling.lanes * kCount + lane_;
    in_tile_ = static_cast<int>(slab) < tiling.slabs;
    const bool inside =
        in_tile_ && outer < layout.outer && inner < layout.inner && position < layout.length;
    const auto left = static_cast<unsigned>(min(layout.length - position, int64_t{1} << 30));
    count_ = inside ? min((left - 1) / tiling.lanes + 1, unsigned{kCount}) : 0;
    first_ = inside ? (outer * layout.length + position) * layout.inner + inner : 0;
    total_ = (outer * parts + part) * layout.inner + inner;
    temporaries_ = reinterpret_cast<Word*>(SharedMemory<double>() + 2 * blockDim.x) +
                   threadIdx.x / kWarp * kWarp * temporaries * kCount + threadIdx.x % kWarp;
  }

  // Past its last element a thread reads that one again, which is no slower to compute on.
  template <typename Bits>
  __device__ void Load(const Bits* operand, const Broadcast& broadcast, Values& values) const {
    int64_t offset = first_;
    int64_t step = stride();
    if (!broadcast.dense()) {
      offset = broadcast.From(first_).offset;
      step = broadcast.From(first_ + step).offset - offset;
    }
    operand += offset;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      values.Set(i, *operand);
      if (i + 1 < count_) operand += step;
    }
  }

  template <typename Bits>
  __device__ void Store(int index, Bits* result, const Values& values) const {
    if ((lines_.totals >> index & 1) != 0) {
      if (leads()) result[total_] = values.template Get<Bits>(0);
      return;
    }
    result += first_;
#pragma unroll
    for (int i = 0; i < kCount; ++i, result += stride()) {
      if (i < count_) *result = values.template Get<Bits>(i);
    }
  }

  __device__ void Keep(int temporary, Values& values) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) Temporary(temporary, i) = values.word(i);
  }

  __device__ void Recall(int temporary, Values& values) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) values.word(i) = Temporary(temporary, i);
  }

  __device__ void Reduce(const Instruction& instruction, Values& values) const {
    Values::ByPrecision(instruction.type, [&]<typename T>(T) {
      const Lines::Reduction reduction = lines_.reductions[instruction.index];
      const double total = Total<T>(reduction, values);
      if (lines_.of_parts != nullptr && leads()) lines_.of_parts[total_] = total;
      values.Fill({Values::Pack(static_cast<T>(total)), 0});
    });
  }

 private:
  __device__ int64_t stride() const { return lines_.tiling.lanes * lines_.tiling.layout.inner; }
  __device__ bool leads() const { return lane_ == 0 && count_ > 0; }
  __device__ Word& Temporary(int temporary, int i) const {
    return temporaries_[(temporary * kCount + i) * kWarp];
  }

  template <typename T>
  __device__ double Total(Lines::Reduction reduction, const Values& values) const {
    if (reduction.kind == Kind::kMin || reduction.kind == Kind::kMax) {
      const T sign = reduction.kind == Kind::kMax ? 1 : -1;
      const auto signed_element = [=](T x) { return sign * x; };
      return sign * Fold<T>(values, static_cast<T>(-HUGE_VAL), signed_element, Greater());
    }
    const double sum = Fold<T>(values, 0.0, [](double x) { return x; }, Add());
    if (reduction.kind == Kind::kSum) return sum;
    if (reduction.kind == Kind::kMean) return sum / reduction.divisor;
    const double mean = sum / static_cast<double>(lines_.tiling.layout.length);
    const auto deviation = [=](double x) { return (x - mean) * (x - mean); };
    const double variance = Fold<T>(values, 0.0, deviation, Add()) / reduction.divisor;
    return reduction.kind == Kind::kStd ? sqrt(variance) : variance;
  }

  template <typename T, typename State, typename Term, typename Combine>
  __device__ double Fold(const Values& values, State state, Term term, Combine combine) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (i < count_) state = combine(state, term(Values::template Unpack<T>(values.at[i])));
    }
    return lines_.tiling.lanes == 1 ? state : FoldLanes(state, combine);
  }

  // Every thread of the block calls it, and gets its line's total.
  template <typename Combine>
  __device__ double FoldLanes(double state, Combine combine) const {
    const int columns = lines_.tiling.columns;
    const int gatherers = lines_.gatherers;
    double* const own = SharedMemory<double>() + threadIdx.x;
    *own = state;
    __syncthreads();
    if (in_tile_ && lane_ < gatherers) {
#pragma unroll 4
      for (int next = gatherers; lane_ + next < lines_.tiling.lanes; next += gatherers)
        state = combine(state, own[next * columns]);
      own[blockDim.x] = state;
    }
    __syncthreads();
    if (!in_tile_) return state;
    const double* const gathered = own + blockDim.x - lane_ * columns;
    state = gathered[0];
#pragma unroll 4
    for (int next = 1; next < gatherers; ++next) state = combine(state, gathered[next * columns]);
    return state;
  }

  const Lines& lines_;
  Word* temporaries_;
  // Where its first element lies, and its line's or its part's total.
  int64_t first_;
  int64_t total_;
  int lane_;
  int count_;
  // Otherwise it only fills the last warp.
  bool in_tile_;
};

template <typename Word>
__global__ void __launch_bounds__(LineTiling::kMaxThreads)
    InterpretLines(const __grid_constant__ Program program, const __grid_constant__ Lines lines) {
  using Values = Words<Word, LineTiling::kBytesPerThread / sizeof(Word), Weight::kLight>;
  LineMemory<Values> memory(lines, program.temporaries);
  Interpreter<Values, LineMemory<Values>>(program, memory).Run();
}

Lines LinesOf(const LineProgram& program, const KernelArgs& args, double* of_parts) {
  const LineTiling& tiling = program.tiling;
  Lines lines{.tiling = tiling,
              .gatherers = static_cast<int>(std::sqrt(tiling.lanes)),
              .of_parts = of_parts};
  for (size_t i = 0; i < program.reductions.size(); ++i) {
    const Reduce& op = program.reductions[i];
    lines.reductions[i] = {
        op.kind, static_cast<double>(std::max<int64_t>(tiling.layout.length - op.ddof, 0))};
  }
  for (size_t i = 0; i < args.results.size(); ++i)
    lines.totals |= args.results[i].spec.shape != program.shape ? 1U << i : 0;
  return lines;
}

// The parts of a mean are divided by the whole length already, so they only have to be added.
absl::Status CombineParts(Stages<CudaContext>& stages, Kind kind, const View& of_parts,
                          const View& result) {
  const Reduce combine{kind == Kind::kMean ? Kind::kSum : kind, 1};
  if (result.spec.dtype == DType::kFloat64) return stages.Do(combine, {of_parts}, {result});
  const View totals = stages.NewArray({DType::kFloat64, result.spec.shape});
  RETURN_IF_ERROR(stages.Do(combine, {of_parts}, {totals}));
  const Elementwise cast{
      {{"cast", DType::kFloat64, result.spec.dtype, {{Elementwise::Argument::Kind::kOperand}}}}};
  return stages.Do(cast, {totals}, {result});
}

absl::Status RunInOnePass(Stages<CudaContext>& stages, const LineProgram& program,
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
                  LinesOf(program, args, of_parts.as<double>()));
  }));
  if (tiling.parts == 1) return absl::OkStatus();
  return CombineParts(stages, program.reductions[0].kind, of_parts, args.results.back());
}

absl::Status RunLines(Stages<CudaContext>& stages, const LinePass& op, const KernelArgs& args) {
  const std::optional<LineProgram> program = LineProgram::Of(op);
  const bool fits = program && SharedBytes(*program) <= stages.context().max_shared_bytes &&
                    program->tiling.blocks() <= kMaxBlocks;
  return fits ? RunInOnePass(stages, *program, args) : RunStepByStep(stages, op, args);
}

}  // namespace

absl::StatusOr<Method> LinePass::Choose(const CudaContext& cuda, Operands operands) const {
  const auto run = [&](Stages<CudaContext>& stages, const KernelArgs& args) {
    return RunLines(stages, *this, args);
  };
  ASSIGN_OR_RETURN(const int64_t bytes, Stages<CudaContext>::Measure(cuda, *this, operands, run));
  return Method{"fused", Cost::Passes(2), bytes};
}

absl::Status LinePass::Run(const CudaContext& cuda, const KernelArgs& args) const {
  Stages stages(cuda, args);
  return RunLines(stages, *this, args);
}

}  // namespace gpulane
