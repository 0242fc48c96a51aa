#include "gpu/ops/quantile/by_digits.cuh"
#include "gpu/ops/quantile/in_registers.cuh"

namespace gpulane {

absl::StatusOr<Method> Quantiles::Choose(const CudaContext&, Operands operands) const {
  const AxisLayout layout = LayoutAround(operands[0].spec, axis);
  if (IsSorted(operands[0].spec)) return Method{"pick", Cost::Passes(1)};
  if (layout.length <= in_registers::kMaxLength) return Method{"select", CostOfSelecting(operands)};
  ScratchCursor scratch;
  by_digits::Tiling(layout, operands[1].spec.count(), scratch);
  return Method{"radix-select", CostOfSelecting(operands), scratch.used()};
}

absl::Status Quantiles::Run(const CudaContext& cuda, const KernelArgs& args) const {
  return DispatchPicker(*this, args, [&](const auto& picker) {
    if (IsSorted(args.operands[0].spec))
      return ForEachIndex(cuda, args.results[0].spec.count(), picker);
    return picker.layout.length <= in_registers::kMaxLength
               ? in_registers::Select(cuda, picker)
               : by_digits::Select(cuda, picker, args.scratch);
  });
}

}  // namespace gpulane
