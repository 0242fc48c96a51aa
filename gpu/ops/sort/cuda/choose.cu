// Chooses among the CUDA sorts, and brings columns and top k to those that sort rows.
#include "gpu/ops/move/move.h"
#include "gpu/ops/sort/cuda/digits.cuh"
#include "gpu/ops/sort/cuda/one_line.cuh"
#include "gpu/ops/sort/cuda/ranks.cuh"
#include "gpu/ops/sort/cuda/rows.cuh"
#include "gpu/ops/sort/cuda/select.cuh"

namespace gpulane {
namespace {

absl::Status SortTransposed(Stages<CudaContext>& stages, const Sort& op, const KernelArgs& args) {
  const auto in_three_axes = [&](View view) {
    const AxisLayout layout = LayoutAround(view.spec, op.axis);
    view.spec.shape = {layout.outer, layout.length, layout.inner};
    return view;
  };
  const auto room_for_rows = [&](const View& view) {
    const AxisLayout layout = LayoutAround(view.spec, op.axis);
    return stages.NewArray({view.spec.dtype, {layout.outer, layout.inner, layout.length}});
  };
  const Move transpose{{moves::Transpose{{0, 2, 1}}}};
  KernelArgs rows{.method = args.method};
  for (const View& operand : args.operands) {
    rows.operands.push_back(room_for_rows(operand));
    RETURN_IF_ERROR(stages.Do(transpose, {in_three_axes(operand)}, {rows.operands.back()}));
  }
  for (const View& result : args.results) rows.results.push_back(room_for_rows(result));
  Sort along_rows = op;
  along_rows.axis = -1;
  RETURN_IF_ERROR(stages.Do(along_rows, rows.operands, rows.results));
  for (size_t i = 0; i < args.results.size(); ++i)
    RETURN_IF_ERROR(stages.Do(transpose, {rows.results[i]}, {in_three_axes(args.results[i])}));
  return absl::OkStatus();
}

// For lines that are too long for a block, or too far apart.
absl::Status SortInStages(Stages<CudaContext>& stages, const Sort& op, const KernelArgs& args) {
  const ArraySpec& keys = args.operands[0].spec;
  const AxisLayout layout = LayoutAround(keys, op.axis);
  if (args.results[0].spec.count() == 0) return absl::OkStatus();
  if (layout.inner > 1) return SortTransposed(stages, op, args);
  if (SelectionPays(layout, op.top)) return SortSelected(stages, op, args);
  // CUB would widen narrow keys to carry their positions.
  const bool narrow_pairs = SizeOf(keys.dtype) < 4 && (op.indices || args.operands.size() > 1);
  const bool by_digits = layout.outer > 1 || narrow_pairs;
  return (by_digits ? SortRowsByDigits : SortOneLine)(stages, op, args);
}

}  // namespace

absl::StatusOr<Method> Sort::Choose(const CudaContext& cuda, Operands operands) const {
  const ArraySpec& keys = operands[0].spec;
  const AxisLayout layout = LayoutAround(keys, axis);
  if (SortsByRanks(layout)) {
    const int64_t bytes = RanksScratchBytes(keys);
    return Method{.algorithm = "ranks",
                  .cost = Cost::Passes(kSortPasses),
                  .scratch_bytes = bytes,
                  .mappable = bytes == 0};
  }
  if (SortsInBlock(keys, layout)) return Method{"bitonic", Cost::Passes(kSortPasses)};
  const auto run = [&](Stages<CudaContext>& stages, const KernelArgs& args) {
    return SortInStages(stages, *this, args);
  };
  ASSIGN_OR_RETURN(const int64_t bytes, Stages<CudaContext>::Measure(cuda, *this, operands, run));
  const std::string_view algorithm = SortsInBlock(keys, {layout.lines(), layout.length, 1})
                                         ? "bitonic"
                                     : SelectionPays(layout, top) ? "radix-select"
                                                                  : "radix";
  return Method{algorithm, Cost::Passes(kSortPasses), bytes};
}

absl::Status Sort::Run(const CudaContext& cuda, const KernelArgs& args) const {
  const ArraySpec& keys = args.operands[0].spec;
  if (SortsByRanks(LayoutAround(keys, axis))) return SortByRanks(cuda, *this, args);
  if (SortsInBlock(keys, LayoutAround(keys, axis))) return SortInBlocks(cuda, *this, args);
  Stages stages(cuda, args);
  return SortInStages(stages, *this, args);
}

}  // namespace gpulane
