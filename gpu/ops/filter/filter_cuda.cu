#include <thrust/iterator/counting_iterator.h>

#include <cub/device/device_select.cuh>

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/filter/condition.cuh"
#include "gpu/ops/filter/filter.h"

namespace gpulane {
namespace {

// With no memory in `workspace`, it only makes that large enough.
template <typename Input, typename T>
absl::Status Select(const CudaContext& cuda, Workspace& workspace, Input input,
                    const void* condition, int64_t count, T* result, int64_t* length) {
  size_t bytes = workspace.bytes;
  RETURN_IF_ERROR(
      CudaStatus(cub::DeviceSelect::Flagged(workspace.data, bytes, input, Truths(condition), result,
                                            length, count, cuda.stream),
                 "select"));
  workspace.bytes = std::max(workspace.bytes, bytes);
  return absl::OkStatus();
}

struct Arrays {
  const void* input = nullptr;
  const void* condition = nullptr;
  void* result = nullptr;
  int64_t* indices = nullptr;
  int64_t* length = nullptr;
};

absl::Status SelectAll(const CudaContext& cuda, const Filter& op, const ArraySpec& spec,
                       Workspace& workspace, const Arrays& arrays) {
  RETURN_IF_ERROR(DispatchBits(spec.dtype, [&]<typename Bits>() {
    return Select(cuda, workspace, static_cast<const Bits*>(arrays.input), arrays.condition,
                  spec.count(), static_cast<Bits*>(arrays.result), arrays.length);
  }));
  if (!op.indices) return absl::OkStatus();
  // The positions are counted, so this reads only the condition again.
  return Select(cuda, workspace, thrust::counting_iterator<int64_t>(0), arrays.condition,
                spec.count(), arrays.indices, arrays.length);
}

}  // namespace

absl::StatusOr<Method> Filter::Choose(const CudaContext& cuda, Operands operands) const {
  Workspace workspace;
  RETURN_IF_ERROR(SelectAll(cuda, *this, operands[0].spec, workspace, {}));
  return Method{"select", Cost::Passes(1), static_cast<int64_t>(workspace.bytes)};
}

absl::Status Filter::Run(const CudaContext& cuda, const KernelArgs& args) const {
  int64_t* length = args.results.back().as<int64_t>();
  if (args.operands[0].spec.count() == 0) return Clear(cuda, length);
  Workspace workspace{args.scratch, static_cast<size_t>(args.method.scratch_bytes)};
  return SelectAll(cuda, *this, args.operands[0].spec, workspace,
                   {args.operands[0].data, args.operands[1].data, args.results[0].data,
                    args.results[1].as<int64_t>(), length});
}

}  // namespace gpulane
