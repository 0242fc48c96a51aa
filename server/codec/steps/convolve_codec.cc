#include "server/codec/steps/convolve_codec.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "base/status_macros.h"
#include "gpu/array/convert.h"
#include "gpu/ops/convolve/axes.h"
#include "gpu/ops/convolve_integers/convolve_integers.h"
#include "gpu/ops/convolve_nd/convolve_nd.h"
#include "gpu/ops/convolve_nd/on_parts.h"
#include "gpu/ops/transform/transform.h"
#include "gpu/ops/window/arguments.h"
#include "server/codec/enum_codec.h"

namespace gpulane::server {
namespace {

bool MayHaveZeros(const Operand& mask) {
  if (mask.constant == nullptr) return true;
  return Dispatch<kAnyType>(mask.spec.dtype, [&]<typename T>() {
    return std::ranges::any_of(std::span(static_cast<const T*>(mask.constant), mask.spec.count()),
                               [](T weight) { return Convert<Bool>(weight) == Bool::kFalse; });
  });
}

// Adds the quickest operation that serves `op`, and gives its result.
absl::StatusOr<ValueId> AddConvolution(StepBuilder& step, ConvolveNd op, ValueId input,
                                       ValueId mask) {
  const ArraySpec data = step.SpecOf(input);
  const Operand weights = step.OperandOf(mask);
  RETURN_IF_ERROR(step.status());
  const bool complex_mask = IsComplex(weights.spec.dtype);
  if (complex_mask && op.how.correlate) mask = step.Help(Transform{"conj"}, {mask});
  op.skip_zeros &= (IsInexact(data.dtype) || !std::isfinite(op.constant)) && MayHaveZeros(weights);

  const int dimensions = weights.spec.rank() - (op.how.channel_axis ? 1 : 0);
  const bool on_parts =
      IsComplex(data.dtype) && !complex_mask && op.constant == 0 && data.rank() < kMaxRank;
  if (on_parts) {
    ASSIGN_OR_RETURN(const ConvolvedAxes resolved, ResolveAxes(op.how, data, weights.spec));
    ASSIGN_OR_RETURN(op.how.axes, ChooseAxes(op.how, data, dimensions));
    op.how.channel_axis = resolved.channel_axis;
  }
  const bool plain = dimensions <= 2 && !complex_mask && (on_parts || !IsComplex(data.dtype)) &&
                     op.constant == 0 && !op.skip_zeros;
  const Op chosen = plain ? Op(op.how) : Op(op);
  if (op.how.algorithm.empty() && op.constant == 0) {
    const Operand both[] = {step.OperandOf(input), weights};
    const absl::StatusOr<Signature> signature = chosen.Describe(both);
    if (signature.ok() && signature->operand_types[0] == DType::kInt64)
      return step.Do(ConvolveIntegers{chosen}, {input, mask});
  }
  return step.Do(on_parts ? Op(OnParts{chosen}) : chosen, {input, mask});
}

absl::Status AddPasses(StepBuilder& step, const ConvolveNd& op,
                       const std::vector<ValueId>& factors) {
  ValueId value = step.Input();
  RETURN_IF_ERROR(step.status());
  ASSIGN_OR_RETURN(const std::vector<int> axes,
                   ChooseAxes(op.how, step.SpecOf(value), static_cast<int>(factors.size())));
  ASSIGN_OR_RETURN(const auto origins, OneForEachAxis("origins", op.how.origins, axes.size()));
  for (size_t i = 0; i < factors.size(); ++i) {
    const ArraySpec factor = step.SpecOf(factors[i]);
    if (step.status().ok() && factor.rank() != (op.how.channel_axis ? 2 : 1)) {
      return InvalidArgument("mask is ", factor.ToString(),
                             " but must have 1 axis, as one of a separable ",
                             factors.size() == 2 ? "pair" : "mask's factors",
                             op.how.channel_axis ? ", and then one for the channels" : "");
    }
    ConvolveNd pass = op;
    pass.how.axes = {axes[i]};
    pass.how.origins = {origins[i]};
    ASSIGN_OR_RETURN(value, AddConvolution(step, pass, value, factors[i]));
  }
  return step.status();
}

}  // namespace

absl::Status Decode(const v1::Convolve& message, StepBuilder& step) {
  const bool has_factors = !message.factors().empty();
  if (!message.has_mask() && !has_factors) return InvalidArgument("convolve.mask is required");
  if (has_factors && (message.has_mask() || message.has_second_mask()))
    return InvalidArgument("factors and mask exclude each other");
  if (message.factors_size() > kMaxRank)
    return InvalidArgument("factors has ", message.factors_size(),
                           " entries but an array has at most ", kMaxRank, " axes");
  ConvolveNd op{.how = {.correlate = message.correlate(),
                        .axes = {message.axes().begin(), message.axes().end()},
                        .origins = {message.origins().begin(), message.origins().end()}},
                .constant = message.constant(),
                .skip_zeros = message.skip_zeros()};
  ASSIGN_OR_RETURN(op.how.mode, DecodeMode(message.mode(), op.how.mode));
  ASSIGN_OR_RETURN(op.how.boundary, DecodeBoundary(message.boundary()));
  if (message.has_channel_axis()) op.how.channel_axis = message.channel_axis();
  if (message.algorithm() != "auto") op.how.algorithm = message.algorithm();

  std::vector<ValueId> masks;
  if (message.has_mask()) masks.push_back(step.Field("mask", message.mask()));
  if (message.has_second_mask()) masks.push_back(step.Field("second_mask", message.second_mask()));
  for (const v1::Array& factor : message.factors())
    masks.push_back(step.Field(absl::StrCat("factors[", masks.size(), "]"), factor));
  if (has_factors || masks.size() > 1) return AddPasses(step, op, masks);
  return AddConvolution(step, op, step.Input(), masks[0]).status();
}

}  // namespace gpulane::server
