#include "gpu/device/cpu/context.h"
#include "gpu/ops/scan/parts.h"

namespace gpulane {

absl::StatusOr<Method> Scan::Choose(const CpuContext&, Operands operands) const {
  return Method{"parts", Cost::Passes(1), BytesForParts(*this, operands[0].spec)};
}

absl::Status Scan::Run(const CpuContext& cpu, const KernelArgs& args) const {
  const auto for_each = [&](int64_t count, const auto& function) {
    cpu.ForEach(
        {0, count},
        [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) function(i);
        },
        CpuContext::kGrain / kScanPartLength);
    return absl::OkStatus();
  };
  const View& input = args.operands[0];
  ScratchCursor scratch(args.scratch);
  return DispatchScanner(
      *this, input.spec.dtype, input.data, args.results[0].data, [&](const auto& scanner) {
        return ScanInParts(scanner, LayoutAround(input.spec, axis), scratch, for_each);
      });
}

}  // namespace gpulane
