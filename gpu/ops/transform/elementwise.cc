#include "gpu/ops/transform/elementwise.h"

#include "gpu/ops/transform/program.h"

namespace gpulane {

Elementwise Elementwise::Of(Function function, const Signature& signature) {
  Node node{function, signature.operand_types.back(), signature.results[0].spec.dtype};
  for (int i = 0; i < std::ssize(signature.operand_types); ++i) {
    node.arguments.push_back({Argument::Kind::kOperand, i});
  }
  return {{node}};
}

bool Elementwise::Fits() const { return Compile(*this).has_value(); }

absl::StatusOr<Signature> Elementwise::Describe(Operands operands) const {
  std::vector<DType> results;
  for (const Node& node : nodes) {
    if (node.stored) results.push_back(node.result);
  }
  return DescribeBroadcast(operands, results);
}

}  // namespace gpulane
