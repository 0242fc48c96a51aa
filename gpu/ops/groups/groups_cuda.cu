#include "gpu/ops/groups/by_sorting.h"
#include "gpu/ops/groups/tables.cuh"

namespace gpulane {
namespace {

// Whether tables would serve if the keys lay close enough together.
bool MayUseTables(const ArraySpec& values, const ArraySpec& keys) {
  return !IsInexact(keys.dtype) && !KeysAreForRows(values, keys) && keys.count() > 0;
}

// Only the keys can tell which way it runs, so it has the memory for either.
template <typename Op>
absl::StatusOr<Method> MethodForEitherWay(const CudaContext& cuda, const Op& op,
                                          Operands operands) {
  ASSIGN_OR_RETURN(Method method, SortedGroups<CudaContext>::MethodFor(cuda, op, operands));
  ScratchCursor scratch;
  if (MayUseTables(operands[0].spec, operands[1].spec))
    GroupTables(cuda, operands[0].spec, scratch);
  method.scratch_bytes = std::max(method.scratch_bytes, scratch.used());
  return method;
}

}  // namespace

absl::StatusOr<Method> ReduceGroups::Choose(const CudaContext& cuda, Operands operands) const {
  return MethodForEitherWay(cuda, *this, operands);
}

absl::Status ReduceGroups::Run(const CudaContext& cuda, const KernelArgs& args) const {
  const View& values = args.operands[0];
  const View& keys = args.operands[1];
  auto* const length = args.results[2].as<int64_t>();
  if (keys.spec.count() == 0) return Clear(cuda, length);
  if (!MayUseTables(values.spec, keys.spec)) return SortedGroups(cuda, args).Run(*this);

  ScratchCursor scratch(args.scratch);
  const GroupTables tables(cuda, values.spec, scratch);
  ASSIGN_OR_RETURN(const GroupTables::Ends ends, tables.Survey(keys));
  if (ends.high - ends.low >= GroupTables::kSlots)
    return SortedGroups(cuda, args).Run(*this, std::bit_width(ends.low ^ ends.high));
  RETURN_IF_ERROR(tables.NumberDistinctKeys(ends, args.results[0], length));
  return tables.Fold(reduction, values, keys, args.results[1].data);
}

absl::StatusOr<Method> SumInBins::Choose(const CudaContext& cuda, Operands operands) const {
  return MethodForEitherWay(cuda, *this, operands);
}

absl::Status SumInBins::Run(const CudaContext& cuda, const KernelArgs& args) const {
  const View& weights = args.operands[0];
  const View& labels = args.operands[1];
  const int64_t bins = args.results[0].spec.count();
  // One more label is for the elements in no bin.
  if (bins >= GroupTables::kSlots || !MayUseTables(weights.spec, labels.spec))
    return SortedGroups(cuda, args).Run(*this);
  ScratchCursor scratch(args.scratch);
  const GroupTables tables(cuda, weights.spec, scratch);
  RETURN_IF_ERROR(tables.NumberFromZero(bins));
  return tables.Fold({Reduce::Kind::kSum}, weights, labels, args.results[0].data);
}

}  // namespace gpulane
