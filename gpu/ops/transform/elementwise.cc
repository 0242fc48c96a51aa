#include "gpu/ops/transform/elementwise.h"

#include <algorithm>
#include <cstring>

#include "base/status_macros.h"
#include "gpu/ops/transform/program.h"

namespace gpulane {
namespace {

// About the multiply-adds of a heavy function on one element, such as a sine's in float64.
constexpr double kHeavyWork = 64;

}  // namespace

Elementwise::Argument Elementwise::Argument::Immediate(const void* element, DType dtype) {
  Argument argument{Kind::kImmediate};
  const int part = SizeOf(RealFor(dtype));
  std::memcpy(&argument.bits, element, part);
  if (IsComplex(dtype))
    std::memcpy(&argument.imaginary_bits, static_cast<const char*>(element) + part, part);
  return argument;
}

void Elementwise::Append(const Elementwise& other, absl::FunctionRef<Argument(int)> locate) {
  const auto first = static_cast<int>(nodes.size());
  for (Node node : other.nodes) {
    for (Argument& argument : node.arguments) {
      if (argument.kind == Argument::Kind::kNode) {
        argument.index += first;
      } else if (argument.kind == Argument::Kind::kOperand) {
        argument = locate(argument.index);
      }
    }
    nodes.push_back(std::move(node));
  }
}

bool Elementwise::Fits() const { return Compile(*this).has_value(); }

absl::StatusOr<Method> Elementwise::MethodFor(Operands operands) const {
  const auto heavy = static_cast<double>(std::ranges::count_if(
      nodes, [](const Node& node) { return node.function->weight == Weight::kHeavy; }));
  Method method{.algorithm = "elementwise", .cost = Cost::Passes(1), .race_safe = true};
  if (heavy == 0) return method;
  ASSIGN_OR_RETURN(const Signature signature, Describe(operands));
  const auto count = static_cast<double>(signature.results[0].spec.count());
  method.cost = Cost::Arithmetic(kHeavyWork * heavy * count);
  return method;
}

absl::StatusOr<Signature> Elementwise::Describe(Operands operands) const {
  std::vector<DType> results;
  for (const Node& node : nodes) {
    if (node.stored) results.push_back(node.result);
  }
  return DescribeBroadcast(operands, results);
}

Op Elementwise::AsElementwise(const Signature&) const { return *this; }

AxisMap Elementwise::MapAxes(Operands operands, int) const {
  int rank = 0;
  for (const Operand& operand : operands) rank = std::max(rank, operand.spec.rank());
  AxisMap map;
  for (int operand = 0; operand < std::ssize(operands); ++operand) {
    const int own = operands[operand].spec.rank();
    for (int axis = 0; axis < own; ++axis) map.links.push_back({rank - own + axis, operand, axis});
    map.values.push_back(operand);
  }
  return map;
}

absl::StatusOr<FlowRule> Elementwise::Flow(Operands operands) const {
  ASSIGN_OR_RETURN(const Signature signature, Describe(operands));
  const ArraySpec& result = signature.results[0].spec;
  for (const Operand& operand : operands) {
    const bool has_rows = operand.spec.rank() == result.rank();
    if (operand.flows && (!has_rows || operand.spec.shape[0] != result.shape[0]))
      return InvalidArgument("broadcasting would move or repeat the rows");
    if (!operand.flows && has_rows && operand.spec.shape[0] != 1)
      return InvalidArgument("an operand that has a value for each row has to flow too");
  }
  return FlowByRow();
}

}  // namespace gpulane
