#include "gpu/ops/iir/iir.h"

#include <utility>

#include "base/status_macros.h"
#include "gpu/ops/carry/carry.h"

namespace gpulane {
namespace {

class RunningFilter final : public RunningScan {
 public:
  explicit RunningFilter(const Iir& op) : op_(op) { op_.final_state = true; }

  ValueId Next(BlockBuilder& block, std::vector<ValueId> operands, Range) override {
    if (const std::optional<ValueId> state = block.Get(state_)) operands = {operands[0], *state};
    const ValueId output = block.Do(op_, std::move(operands));
    block.Set(state_, block.Result(1));
    return output;
  }

 private:
  Iir op_;
  Carry state_;
};

// As SciPy's.
Shape StateShapeFor(const Recursion& filter, Shape shape, int axis) {
  shape[axis] = filter.sections ? 2 : filter.order;
  if (filter.sections) shape.insert(shape.begin(), filter.order / 2);
  return shape;
}

}  // namespace

absl::StatusOr<Signature> Iir::Describe(Operands operands) const {
  const Operand& input = operands[0];
  ASSIGN_OR_RETURN(const int along, input.spec.Axis(axis));
  DType dtype = FloatFor(input.spec.dtype);
  const Shape of_state = StateShapeFor(filter, input.spec.shape, along);
  if (operands.size() > 1) {
    const ArraySpec& state = operands[1].spec;
    if (IsComplex(state.dtype)) dtype = ComplexFor(dtype);
    const bool open = input.bounded || operands[1].bounded;
    if (open ? state.shape.size() != of_state.size() : state.shape != of_state) {
      return InvalidArgument("state is ", state.ToString(), " but this filter and input need ",
                             ArraySpec{DoubleFor(dtype), of_state}.ToString());
    }
  }
  Signature signature{.operand_types = {dtype, DoubleFor(dtype)},
                      .results = {{"result", {dtype, input.spec.shape}}}};
  signature.operand_types.resize(operands.size());
  if (final_state) signature.results.push_back({"state", {DoubleFor(dtype), of_state}});
  RETURN_IF_ERROR(Within("the last result", signature.results.back().spec.Validate()));
  return signature;
}

AxisMap Iir::MapAxes(Operands operands, int result) const {
  return result == 0 ? AxisMap::Like(0, operands[0].spec.rank()) : AxisMap();
}

absl::StatusOr<FlowRule> Iir::Flow(Operands operands) const {
  const bool has_state = operands.size() > 1;
  if (!CrossesRows(axis, operands[0])) {
    if (has_state || final_state)
      return InvalidArgument("it has a state only along the axis that flows");
    return FlowByRow();
  }
  if (has_state && operands[1].flows) return InvalidArgument("its state has to be in the header");
  if (final_state) return InvalidArgument("a flow carries the state on, and cannot return it");
  return FlowByCarry{[op = *this] { return std::make_unique<RunningFilter>(op); }};
}

}  // namespace gpulane
