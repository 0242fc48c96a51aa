#include "gpu/ops/scan/look_back.cuh"
#include "gpu/ops/scan/parts.h"
#include "gpu/ops/scan/short_rows.cuh"

namespace gpulane {
namespace {

constexpr std::string_view kLookBack = "look-back";
constexpr std::string_view kShortRows = "rows";

}  // namespace

absl::StatusOr<Method> Scan::Choose(const CudaContext&, Operands operands) const {
  const AxisLayout layout = LayoutAround(operands[0].spec, axis);
  const DType dtype = operands[0].spec.dtype;
  if (layout.inner == 1 && layout.length <= kLongestShortRow)
    return Method{kShortRows, Cost::Passes(1)};
  // The state of a complex product is more than a tile can publish.
  if (layout.inner == 1 && !(IsComplex(dtype) && kind == Kind::kProd)) {
    return Method{kLookBack, Cost::Passes(1), BytesForLookBack(layout, dtype)};
  }
  return Method{"parts", Cost::Passes(1), BytesForParts(*this, operands[0].spec)};
}

absl::Status Scan::Run(const CudaContext& cuda, const KernelArgs& args) const {
  if (args.method.algorithm == kShortRows) return ScanShortRows(cuda, *this, args);
  if (args.method.algorithm == kLookBack) return ScanByLookBack(cuda, *this, args);
  const auto for_each = [&](int64_t count, const auto& function) {
    return ForEachIndex(cuda, count, function);
  };
  const View& input = args.operands[0];
  ScratchCursor scratch(args.scratch);
  return DispatchScanner(
      *this, input.spec.dtype, input.data, args.results[0].data, [&](const auto& scanner) {
        return ScanInParts(scanner, LayoutAround(input.spec, axis), scratch, for_each);
      });
}

}  // namespace gpulane
