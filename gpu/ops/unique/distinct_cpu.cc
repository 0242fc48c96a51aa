#include <atomic>
#include <vector>

#include "gpu/device/cpu/context.h"
#include "gpu/ops/unique/distinct.h"

namespace gpulane {

absl::StatusOr<Method> Distinct::Choose(const CpuContext&, Operands) const {
  return Method{"counting", Cost::Passes(1)};
}

absl::Status Distinct::Run(const CpuContext& cpu, const KernelArgs& args) const {
  const View& input = args.operands[0];
  return DispatchNarrow(input.spec.dtype, [&]<typename T>() {
    std::vector<unsigned long long> tallies(kKeyCount<T>);
    const auto tally = [&, elements = input.as<const T>()](int64_t index, int64_t end) {
      std::vector<int64_t> own(kKeyCount<T>);
      for (; index < end; ++index) ++own[ToSignedZeroKey(elements[index])];
      for (int key = 0; key < kKeyCount<T>; ++key) {
        if (own[key] != 0)
          std::atomic_ref(tallies[key]).fetch_add(own[key], std::memory_order_relaxed);
      }
    };
    cpu.ForEach({0, input.spec.count()}, tally, 16 * CpuContext::kGrain);

    const Listing<T> list(*this, args, tallies.data());
    int64_t listed = 0;
    for (int key = 0; key < kKeyCount<T>; ++key) {
      if (list.CountOf(key) != 0) list(listed++, key);
    }
    *args.results.back().as<int64_t>() = listed;
    return absl::OkStatus();
  });
}

}  // namespace gpulane
