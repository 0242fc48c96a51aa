#pragma once

#include <vector>

#include "base/status_macros.h"
#include "gpu/ops/contract.h"

namespace gpulane {

// A run of elements from each operand, one after another, in a new shape. Flows cut and join rows
// with it, and no request can name it.
struct Splice {
  std::vector<Range> runs;
  Shape shape;

  static constexpr TypeSet kTypes = kAnyType;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;

  // Calls copy(to, from, bytes), which gives a Status, for each run that is not empty.
  template <typename Copy>
  absl::Status ForEachRun(const KernelArgs& args, Copy copy) const {
    const int size = SizeOf(args.results[0].spec.dtype);
    char* to = args.results[0].as<char>();
    for (size_t i = 0; i < runs.size(); ++i) {
      const int64_t bytes = runs[i].size() * size;
      if (bytes == 0) continue;
      RETURN_IF_ERROR(copy(to, args.operands[i].as<char>() + runs[i].begin * size, bytes));
      to += bytes;
    }
    return absl::OkStatus();
  }
};

}  // namespace gpulane
