#include "gpu/ops/groups/by_sorting.h"
#include "gpu/ops/groups/cuda/atomics.cuh"
#include "gpu/ops/groups/cuda/tables.cuh"

namespace gpulane {
namespace {

bool HasIntegerKeyForEach(const ArraySpec& values, const ArraySpec& keys) {
  return !IsInexact(keys.dtype) && !KeysAreForRows(values, keys) && keys.count() > 0;
}

bool WorthTables(KeyRange range, int64_t count) {
  return range.span() <= WidestRangeForTables(count).span();
}

absl::Status AddUpBins(Stages<CudaContext>& stages, const KernelArgs& args) {
  // One more label is for the elements in no bin.
  const KeyRange labels{0, static_cast<uint64_t>(args.results[0].spec.count())};
  const int64_t count = args.operands[1].spec.count();
  return count > 0 && WorthTables(labels, count) ? GroupByTables(stages, SumInBins(), args, labels)
                                                 : GroupBySorting(stages, SumInBins(), args);
}

}  // namespace

// Only the keys can tell which way it runs, so it has the memory for any.
absl::StatusOr<Method> ReduceGroups::Choose(const CudaContext& cuda, Operands operands) const {
  ASSIGN_OR_RETURN(Method method, MethodBySorting(cuda, *this, operands));
  if (!HasIntegerKeyForEach(operands[0].spec, operands[1].spec)) return method;
  const auto run = [&](Stages<CudaContext>& stages, const KernelArgs& args) -> absl::Status {
    const int64_t count = operands[1].spec.count();
    RETURN_IF_ERROR(stages.Briefly(
        [&] { return GroupByTables(stages, *this, args, WidestRangeForTables(count)); }));
    return GroupByAtomics(stages, *this, args, WidestRangeForAtomics(operands[1].spec)).status();
  };
  ASSIGN_OR_RETURN(const int64_t bytes, Stages<CudaContext>::Measure(cuda, *this, operands, run));
  method.scratch_bytes = std::max(method.scratch_bytes, bytes);
  return method;
}

absl::Status ReduceGroups::Run(const CudaContext& cuda, const KernelArgs& args) const {
  const View& keys = args.operands[1];
  if (keys.spec.count() == 0) return Clear(cuda, args.results[2].as<int64_t>());
  Stages stages(cuda, args);
  if (!HasIntegerKeyForEach(args.operands[0].spec, keys.spec))
    return GroupBySorting(stages, *this, args);
  ASSIGN_OR_RETURN(const KeyRange range, FindRange(cuda, keys, args.scratch));
  if (range.span() >= kSlots && range.span() <= WidestRangeForAtomics(keys.spec).span()) {
    ASSIGN_OR_RETURN(const bool served, GroupByAtomics(stages, *this, args, range));
    if (served) return absl::OkStatus();
  }
  if (WorthTables(range, keys.spec.count())) return GroupByTables(stages, *this, args, range);
  return GroupBySorting(stages, *this, args, Range{0, range.differing_bits()});
}

absl::StatusOr<Method> SumInBins::Choose(const CudaContext& cuda, Operands operands) const {
  ASSIGN_OR_RETURN(const int64_t bytes,
                   Stages<CudaContext>::Measure(cuda, *this, operands, AddUpBins));
  return Method{"groups", Cost::Passes(kSortPasses), bytes};
}

absl::Status SumInBins::Run(const CudaContext& cuda, const KernelArgs& args) const {
  Stages stages(cuda, args);
  return AddUpBins(stages, args);
}

}  // namespace gpulane
