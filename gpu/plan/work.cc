#include "gpu/plan/work.h"

#include "gpu/ops/convolve/geometry.h"

namespace gpulane {
namespace {

constexpr double kPerByte = 8;
constexpr double kSortPasses = 8;
constexpr double kFftPasses = 4;

}  // namespace

double EstimateWork(const Plan& plan, const Plan::Kernel& kernel, const Method& method) {
  double pass = 0;
  for (const std::vector<ValueId>* values : {&kernel.operands, &kernel.results}) {
    for (const ValueId id : *values)
      pass += kPerByte * static_cast<double>(plan.values[id].spec.bytes());
  }
  if (std::holds_alternative<Sort>(kernel.op)) return kSortPasses * pass;
  const auto* convolve = std::get_if<Convolve>(&kernel.op);
  if (convolve == nullptr) return pass;
  if (method.algorithm == "fft") return kFftPasses * pass;
  const absl::StatusOr<ResolvedConvolution> resolved = Resolve(
      *convolve, plan.values[kernel.operands[0]].spec, plan.values[kernel.operands[1]].spec);
  if (!resolved.ok()) return pass;
  const Geometry& g = resolved->geometry;
  if (method.algorithm != "separable") return pass + g.Products();
  return 2 * pass +
         g.Products() * (1 / static_cast<double>(g.x.taps) + 1 / static_cast<double>(g.y.taps));
}

}  // namespace gpulane
