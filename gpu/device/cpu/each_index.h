// The CPU's twins of what gpu/device/cuda/launch.cuh offers, for code that both devices share.
#pragma once

#include <algorithm>
#include <span>

#include "absl/status/status.h"
#include "gpu/device/cpu/context.h"

namespace gpulane {

// Calls function(i) for each i below `count`, in parallel. Each may take some hundred instructions.
template <typename Function>
absl::Status ForEachIndex(const CpuContext& cpu, int64_t count, const Function& function) {
  const auto each = [&](int64_t index, int64_t end) {
    for (; index < end; ++index) function(index);
  };
  cpu.ForEach({0, count}, each, CpuContext::kGrain / 16);
  return absl::OkStatus();
}

template <typename T>
absl::Status Clear(const CpuContext&, T* memory, int64_t count = 1) {
  std::fill_n(memory, count, 0);
  return absl::OkStatus();
}

template <typename T>
absl::Status CopyIn(const CpuContext&, T* memory, std::span<const T> table) {
  std::ranges::copy(table, memory);
  return absl::OkStatus();
}

inline absl::Status Await(const CpuContext&) { return absl::OkStatus(); }

template <typename T, size_t kExtent>
absl::Status ReadBack(const CpuContext&, const T* memory, std::span<T, kExtent> copy) {
  std::copy_n(memory, copy.size(), copy.begin());
  return absl::OkStatus();
}

}  // namespace gpulane
