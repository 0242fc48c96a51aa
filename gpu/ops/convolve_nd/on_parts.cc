#include "gpu/ops/convolve_nd/on_parts.h"

#include <vector>

#include "base/status_macros.h"

namespace gpulane {
namespace {

void Split(ArraySpec& spec) {
  spec.dtype = RealFor(spec.dtype);
  spec.shape.push_back(2);
}

std::vector<Operand> PartsOf(Operands operands) {
  std::vector<Operand> parts(operands.begin(), operands.end());
  Split(parts[0].spec);
  return parts;
}

KernelArgs PartsOf(KernelArgs args) {
  Split(args.operands[0].spec);
  Split(args.results[0].spec);
  return args;
}

}  // namespace

absl::StatusOr<Signature> OnParts::Describe(Operands operands) const {
  ASSIGN_OR_RETURN(Signature signature, op.Describe(PartsOf(operands)));
  ArraySpec& result = signature.results[0].spec;
  signature.operand_types[0] = result.dtype = ComplexFor(result.dtype);
  result.shape.pop_back();
  return signature;
}

AxisMap OnParts::MapAxes(Operands operands, int) const {
  return AxisMap::Like(0, operands[0].spec.rank());
}

absl::StatusOr<FlowRule> OnParts::Flow(Operands operands) const {
  ASSIGN_OR_RETURN(FlowRule rule, op.Flow(PartsOf(operands)));
  if (auto* const window = std::get_if<FlowByWindow>(&rule))
    window->excerpt = [of_parts = window->excerpt](Excerpt rows) {
      return OnParts{of_parts(rows)};
    };
  return rule;
}

absl::StatusOr<Method> OnParts::Choose(const CpuContext& cpu, Operands operands) const {
  return op.Choose(cpu, PartsOf(operands));
}

absl::StatusOr<Method> OnParts::Choose(const CudaContext& cuda, Operands operands) const {
  return op.Choose(cuda, PartsOf(operands));
}

absl::Status OnParts::Run(const CpuContext& cpu, const KernelArgs& args) const {
  return op.Run(cpu, PartsOf(args));
}

absl::Status OnParts::Run(const CudaContext& cuda, const KernelArgs& args) const {
  return op.Run(cuda, PartsOf(args));
}

}  // namespace gpulane
