#include "gpu/ops/convolve_pass/convolve_pass.h"

#include <algorithm>

#include "base/status_macros.h"
#include "gpu/ops/convolve_pass/packet_tiles.h"

namespace gpulane {
namespace {

using Argument = Elementwise::Argument;

void Append(const ConvolvePass::Side& side, Elementwise& whole) {
  whole.Append(side.pass, [&](int operand) {
    return Argument{Argument::Kind::kOperand, side.operands[operand]};
  });
}

}  // namespace

bool ConvolvePass::Pays(Operands operands) const {
  const auto resolved = Resolve(convolve, input, operands[kMask].spec);
  const int passes = (has_before() ? 1 : 0) + (has_after() ? 1 : 0);
  if (!resolved.ok() || !PacketTiles::Suit(resolved->geometry, passes)) return false;
  const auto reads_in_step = [&](const Side& side, const Shape& shape) {
    return std::ranges::all_of(side.operands, [&](int at) {
      const ArraySpec& spec = operands[at].spec;
      return at == kMask || spec.count() == 1 || spec.shape == shape;
    });
  };
  const std::optional<Program> program = Compiled();
  return reads_in_step(before, input.shape) && reads_in_step(after, resolved->result_shape) &&
         program && !program->wide && !program->complex && program->weight == Weight::kLight &&
         program->temporaries <= PacketTiles::kMaxTemporaries;
}

std::optional<Program> ConvolvePass::Compiled() const {
  Elementwise whole;
  Append(before, whole);
  if (!has_before()) {
    whole = Elementwise::Cast(input.dtype, DType::kFloat32);
  } else if (input.dtype != DType::kFloat32) {
    whole.nodes.back().stored = false;
    const Argument last{Argument::Kind::kNode, static_cast<int>(whole.nodes.size()) - 1};
    whole.nodes.push_back({"cast", input.dtype, DType::kFloat32, {last}});
  }
  Append(after, whole);
  return Compile(whole);
}

absl::StatusOr<Signature> ConvolvePass::Describe(Operands operands) const {
  const Operand convolved[] = {{input}, operands[kMask]};
  ASSIGN_OR_RETURN(const Signature alone, convolve.Describe(convolved));
  Signature signature{.cut = alone.cut};
  for (int at = 0; at < std::ssize(operands); ++at) {
    const ArraySpec& spec = operands[at].spec;
    signature.operand_types.push_back(spec.dtype);
    const uint32_t bit = 1U << at;
    signature.cut.piecewise &= ~bit;
    if (at != kMask && spec.shape == input.shape) signature.cut.piecewise |= bit;
  }
  for (const Elementwise::Node& node : after.pass.nodes) {
    if (node.stored)
      signature.results.push_back({"result", {node.result, alone.results[0].spec.shape}});
  }
  return signature;
}

KernelArgs ConvolvePass::ArgsOfConvolution(const KernelArgs& args) const {
  KernelArgs alone = args;
  alone.operands = {View{{input}}, args.operands[kMask]};
  alone.results = {View{{{DType::kFloat32, args.results[0].spec.shape}}}};
  return alone;
}

// A plan follows axes and flows before it fuses kernels, so these claim nothing.
AxisMap ConvolvePass::MapAxes(Operands, int) const { return {}; }
absl::StatusOr<FlowRule> ConvolvePass::Flow(Operands) const { return NeedsAllRows(); }

}  // namespace gpulane
