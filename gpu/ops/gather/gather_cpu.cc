#include <atomic>

#include "gpu/device/cpu/context.h"
#include "gpu/ops/gather/picker.h"

namespace gpulane {
namespace {

template <typename Op>
absl::Status Pick(const CpuContext& cpu, const Op& op, const KernelArgs& args) {
  return DispatchPicker(op, args, [&]<typename Picker>(const Picker& picker) {
    auto* result = args.results[0].as<typename Picker::Element>();
    cpu.ForEach({0, args.results[0].spec.count()}, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t source = picker.Source(i);
        if (source < 0) std::atomic_ref(*picker.failed()).store(1, std::memory_order_relaxed);
        result[i] = picker.Read(source);
      }
    });
    return absl::OkStatus();
  });
}

}  // namespace

absl::StatusOr<Method> Gather::Choose(const CpuContext&, Operands) const {
  return Method{"pick", Cost::Passes(1)};
}

absl::StatusOr<Method> Reverse::Choose(const CpuContext&, Operands) const {
  return Method{"pick", Cost::Passes(1)};
}

absl::Status Gather::Run(const CpuContext& cpu, const KernelArgs& args) const {
  *args.results[1].as<int32_t>() = 0;
  return Pick(cpu, *this, args);
}

absl::Status Reverse::Run(const CpuContext& cpu, const KernelArgs& args) const {
  return Pick(cpu, *this, args);
}

}  // namespace gpulane
