#include "gpu/device/cpu/context.h"
#include "gpu/ops/scan/parts.h"

namespace gpulane {
namespace {

// So many rows keep the threads busy.
constexpr int64_t kEnoughRows = 64;

// With one running total for each row, which only floats' sums and products would drift in.
template <typename Scanner>
void ScanRows(const CpuContext& cpu, const Scanner& scanner, AxisLayout layout) {
  const auto scan = [&](int64_t begin, int64_t end) {
    const Scanner own = scanner;
    const int64_t length = layout.length;
    for (int64_t row = begin; row < end; ++row) {
      auto state = own.monoid.Identity();
      for (int64_t at = row * length; at < (row + 1) * length; ++at)
        own.output[at] = own.Advance(state, own.input[at]);
    }
  };
  cpu.ForEach({0, layout.outer}, scan, CeilDiv(CpuContext::kGrain, layout.length + 1));
}

}  // namespace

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
  return DispatchScanner(*this, input.spec.dtype, input.data, args.results[0].data,
                         [&](const auto& scanner) {
                           const AxisLayout layout = LayoutAround(input.spec, axis);
                           const bool drifts = accumulates() && IsInexact(input.spec.dtype);
                           if (drifts || layout.inner != 1 || layout.outer < kEnoughRows)
                             return ScanInParts(scanner, layout, scratch, for_each);
                           ScanRows(cpu, scanner, layout);
                           return absl::OkStatus();
                         });
}

}  // namespace gpulane
