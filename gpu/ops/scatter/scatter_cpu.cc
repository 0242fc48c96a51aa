#include <algorithm>
#include <array>
#include <atomic>

#include "gpu/device/cpu/context.h"
#include "gpu/ops/scatter/locator.h"
#include "gpu/ops/scatter/scatter.h"

namespace gpulane {

absl::StatusOr<Method> GatherAlong::Choose(const CpuContext&, Operands) const {
  return Method{"pick", Cost::Passes(1)};
}

absl::Status GatherAlong::Run(const CpuContext& cpu, const KernelArgs& args) const {
  int32_t& failed = *args.results[1].as<int32_t>() = 0;
  return DispatchLocator(args, axis,
                         [&]<typename Bits>(const auto& locate, const ArraySpec& picks) {
                           cpu.ForEach({0, picks.count()}, [&](int64_t pick, int64_t end) {
                             for (; pick < end; ++pick) {
                               const int64_t source = locate(pick);
                               if (source == kOutside)
                                 std::atomic_ref(failed).store(1, std::memory_order_relaxed);
                               args.results[0].as<Bits>()[pick] =
                                   source == kOutside ? 0 : args.operands[0].as<Bits>()[source];
                             }
                           });
                           return absl::OkStatus();
                         });
}

absl::StatusOr<Method> Scatter::Choose(const CpuContext&, Operands operands) const {
  ASSIGN_OR_RETURN(const Cost cost, CostOfScatter(operands, axis));
  return Method{"place", cost};
}

absl::Status Scatter::Run(const CpuContext& cpu, const KernelArgs& args) const {
  const View& input = args.operands[0];
  const View& values = args.operands[2];
  const View& result = args.results[0];
  cpu.ForEach({0, input.spec.bytes()}, [&](int64_t begin, int64_t end) {
    std::copy(input.as<char>() + begin, input.as<char>() + end, result.as<char>() + begin);
  });
  int32_t& failed = *args.results[1].as<int32_t>() = 0;
  return DispatchLocator(
      args, axis, [&]<typename Bits>(const auto& locate, const ArraySpec& picks) {
        const StridedMap value_of = MapOnto(values.spec.shape, picks.shape);
        // In order, so that the last wins. A batch is found first, so that many of its writes can
        // wait for memory together.
        constexpr int kBatch = 256;
        std::array<int64_t, kBatch> targets;
        std::array<Bits, kBatch> elements;
        for (int64_t first = 0, count = picks.count(); first < count; first += kBatch) {
          if (first % CpuContext::kGrain == 0) RETURN_IF_ERROR(args.Proceed());
          const auto size = static_cast<int>(std::min<int64_t>(kBatch, count - first));
          for (int i = 0; i < size; ++i) {
            targets[i] = locate(first + i);
            elements[i] = values.as<Bits>()[value_of.Source(first + i)];
            if (targets[i] == kOutside) failed = 1;
          }
          if (failed != 0) break;
          for (int i = 0; i < size; ++i) result.as<Bits>()[targets[i]] = elements[i];
        }
        return absl::OkStatus();
      });
}

}  // namespace gpulane
