#include "gpu/device/cpu/each_index.h"
#include "gpu/ops/segment/segment_tree.h"

namespace gpulane {

absl::StatusOr<Method> ReduceSegments::Choose(const CpuContext& cpu, Operands operands) const {
  return SegmentTree(cpu, reduction, operands[0].spec, operands[1].spec).method();
}

absl::Status ReduceSegments::Run(const CpuContext& cpu, const KernelArgs& args) const {
  return SegmentTree(cpu, reduction, args.operands[0].spec, args.operands[1].spec, args.scratch)
      .Run(args);
}

}  // namespace gpulane
