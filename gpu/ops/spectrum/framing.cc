#include "gpu/ops/spectrum/framing.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "gpu/ops/op.h"

namespace gpulane {

int64_t Framing::CountFor(int64_t samples) const {
  const int64_t beyond_first = samples + (boundary ? segment / 2 * 2 : 0) - segment;
  if (samples == 0) return 0;
  if (beyond_first < 0) return pad_end ? 1 : 0;
  return 1 + (pad_end ? CeilDiv(beyond_first, hop) : beyond_first / hop);
}

Halo Framing::HaloFor(const ArraySpec& input, const std::optional<Excerpt>& excerpt) const {
  const int64_t samples = input.shape[axis];
  return Halo{samples,
              CountFor(samples),
              segment,
              boundary ? -(segment / 2) : 0,
              boundary.value_or(Boundary::kZero),
              {.down = hop}}
      .For(excerpt);
}

absl::StatusOr<Signature> Framing::Describe(const Operand& input,
                                            const std::optional<Excerpt>& excerpt, DType dtype,
                                            int64_t row) const {
  const Halo halo = HaloFor(input.spec, excerpt);
  if (needs_one && halo.outputs == 0 && !input.bounded) {
    return InvalidArgument("the signal has ", halo.length, " samples, too few for a segment of ",
                           segment);
  }
  ArraySpec result{dtype, input.spec.shape};
  result.shape[axis] = halo.outputs;
  result.shape.push_back(row);
  RETURN_IF_ERROR(Within("result", result.Validate()));
  return Signature{.results = {{"result", result}}, .cut = halo.ToCut(input.spec.Extent(0, axis))};
}

absl::StatusOr<FlowRule> Framing::Flow(const Operand& input,
                                       std::function<Op(Excerpt)> excerpt) const {
  if (axis != 0) return FlowByRow();
  return HaloFor(input.spec, std::nullopt)
      .ToFlowRule(std::move(excerpt),
                  [framing = *this](int64_t rows) { return framing.CountFor(rows); });
}

SegmentFinder::SegmentFinder(const Framing& framing, const ArraySpec& input,
                             const std::optional<Excerpt>& excerpt, int64_t batch)
    : inner_(std::max<int64_t>(LayoutAround(input, framing.axis).inner, 1)),
      batch_(batch),
      hop_(framing.hop) {
  const Halo halo = framing.HaloFor(input, excerpt);
  batches_ = Divisor(std::max<int64_t>(CeilDiv(halo.outputs, batch), 1));
  segments_ = halo.outputs;
  length_ = halo.length;
  origin_ = halo.origin;
  boundary_ = halo.boundary;
}

}  // namespace gpulane
