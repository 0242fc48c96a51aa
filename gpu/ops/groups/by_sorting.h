// Groups by sorting the values by their keys and reducing each run, on both devices. `Context` is a
// device's, and has a ReadBack().
#pragma once

#include <algorithm>
#include <bit>
#include <optional>
#include <span>
#include <vector>

#include "base/status_macros.h"
#include "gpu/ops/gather/gather.h"
#include "gpu/ops/generate/generate.h"
#include "gpu/ops/groups/groups.h"
#include "gpu/ops/scan/scan.h"
#include "gpu/ops/search/search.h"
#include "gpu/ops/segment/segment.h"
#include "gpu/ops/sort/sort.h"
#include "gpu/ops/unique/runs.h"

namespace gpulane {

template <typename Context>
class SortedGroups {
 public:
  // How `op` runs this way. It goes through the steps with no memory, which only measures them.
  template <typename Op>
  static absl::StatusOr<Method> MethodFor(const Context& context, const Op& op, Operands operands) {
    ASSIGN_OR_RETURN(const Signature signature, op.Describe(operands));
    KernelArgs args{.method = {"groups", Cost::Passes(kSortPasses)}};
    for (const Operand& operand : operands) args.operands.push_back({operand});
    for (const Signature::Result& result : signature.results)
      args.results.push_back({{result.spec}});
    if (signature.counted) args.results.push_back({{{DType::kInt64}}});
    SortedGroups groups(context, args);
    RETURN_IF_ERROR(groups.Run(op));
    args.method.scratch_bytes = groups.scratch_bytes_;
    return args.method;
  }

  SortedGroups(const Context& context, const KernelArgs& args)
      : context_(context), args_(args), scratch_(args.scratch) {}

  // There is at least one key. `key_bits` is as in Sort.
  absl::Status Run(const ReduceGroups& op, std::optional<int> key_bits = std::nullopt) {
    const View& values = args_.operands[0];
    const View& keys = args_.operands[1];
    const bool rows = KeysAreForRows(values.spec, keys.spec);
    const View sorted = NewArray({keys.spec.dtype, {keys.spec.count()}});
    const View ordered =
        NewArray({values.spec.dtype, rows ? values.spec.shape : sorted.spec.shape});
    if (rows) {
      // A row is too wide to go along with its key, so its position does.
      const View order = NewArray({DType::kInt64, sorted.spec.shape});
      RETURN_IF_ERROR(Do(Sort{.axis = std::nullopt, .indices = true}, {keys}, {sorted, order}));
      RETURN_IF_ERROR(Do(Gather{0}, {values, order}, {ordered, NewArray({DType::kInt32})}));
    } else {
      RETURN_IF_ERROR(
          Do(Sort{.axis = std::nullopt, .key_bits = key_bits}, {keys, values}, {sorted, ordered}));
    }
    const View& distinct = args_.results[0];
    const View& length = args_.results[2];
    View counts = NewArray({DType::kInt64, distinct.spec.shape});
    View ends = NewArray(counts.spec);
    View totals = args_.results[1];
    RETURN_IF_ERROR(Do(Runs{.counts = true}, {sorted}, {distinct, counts, length}));
    if (running()) {
      int64_t groups = 0;
      RETURN_IF_ERROR(ReadBack(context_, length.as<const int64_t>(), std::span(&groups, 1)));
      for (View* each : {&counts, &ends, &totals}) each->spec.shape[0] = groups;
    }
    RETURN_IF_ERROR(Do(Scan(), {counts}, {ends}));
    return Do(ReduceSegments{op.reduction}, {ordered, ends}, {totals});
  }

  absl::Status Run(const SumInBins&) {
    const View& weights = args_.operands[0];
    const View& labels = args_.operands[1];
    const Shape& bins = args_.results[0].spec.shape;
    const View sorted = NewArray({DType::kUint32, {labels.spec.count()}});
    const View ordered = NewArray({weights.spec.dtype, sorted.spec.shape});
    const View each = NewArray({DType::kUint32, bins});
    const View ends = NewArray({DType::kInt64, bins});
    const int bits = std::bit_width(static_cast<uint64_t>(bins[0]));
    RETURN_IF_ERROR(
        Do(Sort{.axis = std::nullopt, .key_bits = bits}, {labels, weights}, {sorted, ordered}));
    RETURN_IF_ERROR(Do(Generate{.dtype = DType::kUint32, .shape = bins, .step = 1}, {}, {each}));
    RETURN_IF_ERROR(Do(Search{.right = true}, {sorted, each}, {ends}));
    return Do(ReduceSegments{{Reduce::Kind::kSum}}, {ordered, ends}, {args_.results[0]});
  }

 private:
  bool running() const { return args_.scratch != nullptr; }

  View NewArray(const ArraySpec& spec) {
    const View array{{spec}, scratch_.Take<char>(spec.bytes())};
    scratch_bytes_ = std::max(scratch_bytes_, scratch_.used());
    return array;
  }

  // Its scratch memory is free again afterwards.
  template <typename Op>
  absl::Status Do(const Op& op, decltype(KernelArgs::operands) operands,
                  decltype(KernelArgs::results) results) {
    if (results[0].spec.count() == 0) return absl::OkStatus();
    const std::vector<Operand> described(operands.begin(), operands.end());
    ASSIGN_OR_RETURN(const Signature signature, op.Describe(described));
    ASSIGN_OR_RETURN(const Method method, op.Choose(context_, described));
    ScratchCursor own = scratch_;
    void* const scratch = own.Take<char>(method.scratch_bytes);
    scratch_bytes_ = std::max(scratch_bytes_, own.used());
    if (!running()) return absl::OkStatus();
    if (own.used() > args_.method.scratch_bytes)
      return absl::InternalError("a stage of grouping outgrew its scratch memory");
    return op.Run(context_, {.operands = std::move(operands),
                             .results = std::move(results),
                             .method = method,
                             .scratch = scratch,
                             .part = {.rows = {0, signature.cut.result_rows}}});
  }

  const Context& context_;
  const KernelArgs& args_;
  ScratchCursor scratch_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace gpulane
