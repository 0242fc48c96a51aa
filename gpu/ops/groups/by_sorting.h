// Groups by sorting the values by their keys and reducing each run, on both devices. `Context` is a
// device's, and has a ReadBack().
#pragma once

#include <bit>
#include <optional>
#include <span>

#include "gpu/ops/gather/gather.h"
#include "gpu/ops/generate/generate.h"
#include "gpu/ops/groups/groups.h"
#include "gpu/ops/scan/scan.h"
#include "gpu/ops/search/search.h"
#include "gpu/ops/segment/segment.h"
#include "gpu/ops/sort/sort.h"
#include "gpu/ops/stages.h"
#include "gpu/ops/unique/runs.h"

namespace gpulane {

struct KeyedValues {
  View values;
  View keys;
};

// Of the first two operands. `key_bits` is as in Sort.
template <typename Context>
absl::StatusOr<KeyedValues> SortByKey(Stages<Context>& stages, const KernelArgs& args,
                                      std::optional<Range> key_bits) {
  const View& values = args.operands[0];
  const View& keys = args.operands[1];
  const bool rows = KeysAreForRows(values.spec, keys.spec);
  const Shape flat = {keys.spec.count()};
  KeyedValues sorted{stages.NewArray({values.spec.dtype, rows ? values.spec.shape : flat}),
                     stages.NewArray({keys.spec.dtype, flat})};
  if (!rows) {
    RETURN_IF_ERROR(stages.Do(Sort{.axis = std::nullopt, .key_bits = key_bits}, {keys, values},
                              {sorted.keys, sorted.values}));
    return sorted;
  }
  // A row is too wide to go along with its key, so its position does.
  const View order = stages.NewArray({DType::kInt64, flat});
  RETURN_IF_ERROR(stages.Do(Sort{.indices = true}, {keys}, {sorted.keys, order}));
  RETURN_IF_ERROR(
      stages.Do(Gather{0}, {values, order}, {sorted.values, stages.NewArray({DType::kInt32})}));
  return sorted;
}

// There is at least one key.
template <typename Context>
absl::Status GroupBySorting(Stages<Context>& stages, const ReduceGroups& op, const KernelArgs& args,
                            std::optional<Range> key_bits = std::nullopt) {
  ASSIGN_OR_RETURN(const KeyedValues sorted, SortByKey(stages, args, key_bits));
  const View& distinct = args.results[0];
  const View& length = args.results[2];
  View counts = stages.NewArray({DType::kInt64, distinct.spec.shape});
  View ends = stages.NewArray(counts.spec);
  View totals = args.results[1];
  RETURN_IF_ERROR(stages.Do(Runs{.counts = true}, {sorted.keys}, {distinct, counts, length}));
  if (stages.running()) {
    int64_t groups = 0;
    RETURN_IF_ERROR(ReadBack(stages.context(), length.as<const int64_t>(), std::span(&groups, 1)));
    for (View* each : {&counts, &ends, &totals}) each->spec.shape[0] = groups;
  }
  RETURN_IF_ERROR(stages.Do(Scan(), {counts}, {ends}));
  return stages.Do(ReduceSegments{op.reduction}, {sorted.values, ends}, {totals});
}

template <typename Context>
absl::Status GroupBySorting(Stages<Context>& stages, const SumInBins&, const KernelArgs& args) {
  const Shape& bins = args.results[0].spec.shape;
  const Range bits{0, std::bit_width(static_cast<uint64_t>(bins[0]))};
  ASSIGN_OR_RETURN(const KeyedValues sorted, SortByKey(stages, args, bits));
  const View each = stages.NewArray({DType::kUint32, bins});
  const View ends = stages.NewArray({DType::kInt64, bins});
  RETURN_IF_ERROR(
      stages.Do(Generate{.dtype = DType::kUint32, .shape = bins, .step = 1}, {}, {each}));
  RETURN_IF_ERROR(stages.Do(Search{.right = true}, {sorted.keys, each}, {ends}));
  return stages.Do(ReduceSegments{{Reduce::Kind::kSum}}, {sorted.values, ends}, {args.results[0]});
}

template <typename Context, typename Op>
absl::StatusOr<Method> MethodBySorting(const Context& context, const Op& op, Operands operands) {
  const auto run = [&](Stages<Context>& stages, const KernelArgs& args) {
    return GroupBySorting(stages, op, args);
  };
  ASSIGN_OR_RETURN(const int64_t bytes, Stages<Context>::Measure(context, op, operands, run));
  return Method{"groups", Cost::Passes(kSortPasses), bytes};
}

}  // namespace gpulane
