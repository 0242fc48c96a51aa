#pragma once

#include <cub/device/device_select.cuh>

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/stages.h"

namespace gpulane {

// A stage that copies those of `count` items whose flags are set, and writes their number.
template <typename Items, typename Flags, typename Output>
absl::Status Select(Stages<CudaContext>& stages, Items items, Flags flags, int64_t count,
                    Output selected, int64_t* number) {
  Workspace workspace;
  const auto select = [&] {
    return CudaStatus(cub::DeviceSelect::Flagged(workspace.data, workspace.bytes, items, flags,
                                                 selected, number, count, stages.context().stream),
                      "select");
  };
  RETURN_IF_ERROR(select());
  workspace.data = stages.NewTable<char>(workspace.bytes);
  return stages.Queue(select);
}

}  // namespace gpulane
