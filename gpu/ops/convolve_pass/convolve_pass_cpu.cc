// The CPU device runs the three parts in turn, through its scratch memory.
#include <algorithm>

#include "base/status_macros.h"
#include "gpu/device/cpu/context.h"
#include "gpu/ops/convolve_pass/convolve_pass.h"

namespace gpulane {
namespace {

// Where the input and the sums lie, unless they are an operand and a result.
struct Between {
  Between(const ConvolvePass& op, int64_t sums_count, ScratchCursor& scratch)
      : input(scratch.Take<char>(op.has_before() ? op.input.bytes() : 0)),
        sums(scratch.Take<float>(op.has_after() ? sums_count : 0)) {}

  void* input;
  void* sums;
};

// A transform would also read the rows beyond the windows of a launch, which are not computed.
Convolve Directly(Convolve op) {
  op.algorithm = "direct";
  return op;
}

// The input's elements that the windows of a launch reach, with what the boundary reflects.
Range ReadBy(const Geometry& g, const ArraySpec& input) {
  const ConvolvedAxis& axis = g.rows();
  Range rows = {0, axis.length};
  if (g.boundary != Boundary::kWrap) {
    rows.begin = std::clamp<int64_t>(axis.window.begin + axis.origin - axis.taps, 0, axis.length);
    rows.end =
        std::min(axis.window.end + std::max<int64_t>(axis.origin, 0) + axis.taps - 1, axis.length);
  }
  return Part{g.groups, rows}.Flat(axis.length, input.count() / (g.outer * axis.length));
}

absl::Status RunSide(const CpuContext& cpu, const ConvolvePass::Side& side, const KernelArgs& all,
                     Range elements) {
  KernelArgs own{.results = all.results, .method = all.method, .part = {.rows = elements}};
  for (const int at : side.operands) own.operands.push_back(all.operands[at]);
  return side.pass.Run(cpu, own);
}

}  // namespace

absl::StatusOr<Method> ConvolvePass::Choose(const CpuContext& cpu, Operands operands) const {
  const Operand convolved[] = {{input}, operands[kMask]};
  ASSIGN_OR_RETURN(Method method, Directly(convolve).Choose(cpu, convolved));
  ASSIGN_OR_RETURN(const Signature signature, Describe(operands));
  ScratchCursor scratch;
  const Between between(*this, signature.results[0].spec.count(), scratch);
  method.scratch_bytes += scratch.used();
  return method;
}

absl::Status ConvolvePass::Run(const CpuContext& cpu, const KernelArgs& args) const {
  KernelArgs alone = ArgsOfConvolution(args);
  ASSIGN_OR_RETURN(const Geometry g, GeometryOf(convolve, alone));
  View& sums = alone.results[0];
  ScratchCursor scratch(args.scratch);
  const Between between(*this, sums.spec.count(), scratch);
  alone.operands[0].data = has_before() ? between.input : args.operands[0].data;
  sums.data = has_after() ? between.sums : args.results[0].data;
  alone.method.scratch_bytes -= scratch.used();
  alone.scratch = scratch.Take<char>(alone.method.scratch_bytes);

  if (has_before()) {
    KernelArgs into_input = args;
    into_input.results = {alone.operands[0]};
    RETURN_IF_ERROR(RunSide(cpu, before, into_input, ReadBy(g, input)));
  }
  RETURN_IF_ERROR(Directly(convolve).Run(cpu, alone));
  if (!has_after()) return absl::OkStatus();
  KernelArgs from_sums = args;
  from_sums.operands[kMask] = sums;
  const int64_t rows = g.rows().outputs;
  return RunSide(cpu, after, from_sums, args.part.Flat(rows, sums.spec.count() / (g.outer * rows)));
}

}  // namespace gpulane
