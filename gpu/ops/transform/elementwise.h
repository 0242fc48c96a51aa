#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "gpu/ops/op.h"
#include "gpu/ops/transform/function.h"

namespace gpulane {

// Several elementwise functions of one shape, in one pass over memory. Its results are those of the
// stored nodes, in order.
struct Elementwise {
  struct Argument {
    enum class Kind : uint8_t { kOperand, kNode, kImmediate };

    static Argument Immediate(const void* element, DType dtype);

    Kind kind;
    // Of the operand, or of an earlier node.
    int index = 0;
    // The immediate element, or its two parts.
    uint64_t bits = 0;
    uint64_t imaginary_bits = 0;
  };

  struct Node {
    Function function;
    // Of the arguments, except that the condition of "where" is bool.
    DType type;
    DType result;
    absl::InlinedVector<Argument, 3> arguments;
    bool stored = true;
    // Only in a LinePass: it has one value for each line, and in place of the function it may be
    // that one of the pass's reductions.
    bool total = false;
    std::optional<uint8_t> reduction;
  };

  std::vector<Node> nodes;

  // Of one operand.
  static Elementwise Cast(DType from, DType to) {
    return {{{"cast", from, to, {{Argument::Kind::kOperand}}}}};
  }

  // Adds the nodes of another, which read locate(index) in place of each of its operands.
  void Append(const Elementwise& other, absl::FunctionRef<Argument(int)> locate);

  // Whether one pass can hold this many nodes, arrays and values in between.
  bool Fits() const;

  // On either device: one pass, and the arithmetic of its heavy functions.
  absl::StatusOr<Method> MethodFor(Operands operands) const;

  static constexpr TypeSet kTypes = kAnyType;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  Op AsElementwise(const Signature& signature) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;
};

}  // namespace gpulane
