#pragma once

#include <vector>

#include "gpu/ops/transform/transform.h"

namespace gpulane {

// Several elementwise functions of one shape, in one pass over memory. Its results are those of the
// stored nodes, in order.
struct Elementwise {
  struct Argument {
    enum class Kind : uint8_t { kOperand, kNode, kImmediate };

    Kind kind;
    // Of the operand, or of an earlier node.
    int index = 0;
    // The immediate element.
    uint64_t bits = 0;
  };

  struct Node {
    Function function;
    // Of the arguments, except that the condition of kWhere is bool.
    DType type;
    DType result;
    absl::InlinedVector<Argument, 3> arguments;
    bool stored = true;
  };

  // One function of operands that have the types that its `signature` asks for.
  static Elementwise Of(Function function, const Signature& signature);

  std::vector<Node> nodes;

  // Whether one pass can hold this many nodes, arrays and values in between.
  bool Fits() const;

  absl::StatusOr<Signature> Describe(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;
};

}  // namespace gpulane
