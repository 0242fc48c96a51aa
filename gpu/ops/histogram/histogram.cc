#include "gpu/ops/histogram/histogram.h"

#include "base/status_macros.h"
#include "gpu/ops/carry/carry.h"

namespace gpulane {
namespace {

class RunningCounts final : public RunningReduction {
 public:
  void Add(BlockBuilder& block, std::vector<ValueId> operands, Range) override {
    const ValueId counts = block.Do(Histogram(), std::move(operands));
    const std::optional<ValueId> before = block.Get(counts_);
    block.Set(counts_, before ? block.Do("add", {*before, counts}) : counts);
  }

  std::optional<ValueId> Finish(BlockBuilder& block) override { return block.Get(counts_); }

 private:
  Carry counts_;
};

// One in which they compare with the data as in NumPy. The kernels convert the data as they read.
absl::StatusOr<DType> TypeOfEdges(DType data, DType edges) {
  if (data == DType::kFloat32 && edges == data) return data;
  if (IsFloat(data) || IsFloat(edges) || SizeOf(data) < 8) return DType::kFloat64;
  return Within("input and edges", Promote(data, edges));
}

}  // namespace

absl::StatusOr<Signature> EvenEdges::Describe(Operands operands) const {
  const DType ends = operands[0].spec.dtype == DType::kFloat32 ? DType::kFloat32 : DType::kFloat64;
  std::vector<DType> types = {ends, ends};
  if (operands.size() > 2) types.push_back(operands[2].spec.dtype);
  return Signature{
      .operand_types = types,
      .results = {{"edges", {dtype, {bins + 1}}}},
      .data_error = InvalidArgument("the range is not finite, or too narrow for ", bins,
                                    " bins in ", NameOf(dtype), "; give another")};
}

AxisMap EvenEdges::MapAxes(Operands, int) const { return {}; }

absl::StatusOr<FlowRule> EvenEdges::Flow(Operands) const { return NeedsAllRows(); }

absl::StatusOr<Signature> Histogram::Describe(Operands operands) const {
  const ArraySpec& input = operands[0].spec;
  const ArraySpec& edges = operands[1].spec;
  if (edges.rank() != 1 || edges.count() < 2 || edges.count() > kMaxBins + 1)
    return InvalidArgument("edges is ", edges.ToString(), " but needs one axis of 2 to 2^30 + 1");
  ASSIGN_OR_RETURN(const DType compared, TypeOfEdges(input.dtype, edges.dtype));
  const ArraySpec result = labels ? ArraySpec{DType::kUint32, input.shape}
                                  : ArraySpec{DType::kInt64, {edges.count() - 1}};
  RETURN_IF_ERROR(Within("result", result.Validate()));
  return Signature{.operand_types = {input.dtype, compared},
                   .results = {{"counts", result}},
                   .data_error = InvalidArgument("edges has to ascend, and have no NaN")};
}

AxisMap Histogram::MapAxes(Operands, int) const { return {}; }

absl::StatusOr<FlowRule> Histogram::Flow(Operands operands) const {
  if (operands[1].flows) return InvalidArgument("its edges have to be in the header");
  if (labels) return FlowByRow();
  return FlowIntoTotal{[] { return std::make_unique<RunningCounts>(); }};
}

}  // namespace gpulane
