#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/segment/segment_tree.h"

namespace gpulane {

absl::StatusOr<Method> ReduceSegments::Choose(const CudaContext& cuda, Operands operands) const {
  return SegmentTree(cuda, reduction, operands[0].spec, operands[1].spec).method();
}

absl::Status ReduceSegments::Run(const CudaContext& cuda, const KernelArgs& args) const {
  return SegmentTree(cuda, reduction, args.operands[0].spec, args.operands[1].spec, args.scratch)
      .Run(args);
}

}  // namespace gpulane
