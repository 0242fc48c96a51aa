#include "server/codec/step_codec.h"

#include "absl/strings/numbers.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "server/codec/enum_codec.h"

namespace gpulane::server {
namespace {

static_assert(FollowsOrder(v1::Mode_MAX, Convolve::Mode::kCausal));
static_assert(FollowsOrder(v1::Boundary_MAX, Boundary::kWrap));
static_assert(FollowsOrder(v1::Reduction_MAX, Reduce::Kind::kDot));

absl::StatusOr<DecodedStep> Decode(const v1::Increment& message) {
  Increment op;
  if (message.has_by()) op.by = message.by();
  if (message.has_by_integer()) {
    absl::int128 by;
    if (!absl::SimpleAtoi(message.by_integer(), &by)) {
      return InvalidArgument("by_integer is ", Quote(message.by_integer()),
                             " but must be an integer in decimal");
    }
    op.by = by;
  }
  return DecodedStep{op};
}

absl::StatusOr<DecodedStep> Decode(const v1::Convolve& message) {
  if (!message.has_mask()) return InvalidArgument("convolve.mask is required");
  Convolve op{.correlate = message.correlate(),
              .axes = {message.axes().begin(), message.axes().end()}};
  ASSIGN_OR_RETURN(op.mode, DecodeEnum("mode", message.mode(), op.mode));
  ASSIGN_OR_RETURN(op.boundary, DecodeEnum("boundary", message.boundary(), op.boundary));
  if (message.has_channel_axis()) op.channel_axis = message.channel_axis();
  if (message.algorithm() != "auto") op.algorithm = message.algorithm();
  return DecodedStep{op, {{"mask", &message.mask()}}};
}

absl::StatusOr<DecodedStep> Decode(const v1::Sort& message) {
  DecodedStep step{Sort{.axis = message.has_axis() ? message.axis() : -1,
                        .descending = message.descending(),
                        .sorted = !message.omit_sorted(),
                        .indices = message.indices()}};
  if (message.has_payload()) step.extras.push_back({"payload", &message.payload()});
  return step;
}

absl::StatusOr<DecodedStep> Decode(const v1::Reduce& message) {
  if (message.op() == v1::REDUCTION_UNSPECIFIED) {
    return InvalidArgument("reduce.op is required, such as REDUCTION_SUM");
  }
  Reduce op{
      .keep_dims = message.keep_dims(), .skip_nan = message.skip_nan(), .ddof = message.ddof()};
  ASSIGN_OR_RETURN(op.kind, DecodeEnum("op", message.op(), op.kind));
  if (message.has_axis()) op.axis = message.axis();
  DecodedStep step{op};
  if (message.has_other()) step.extras.push_back({"other", &message.other()});
  return step;
}

}  // namespace

absl::StatusOr<DecodedStep> DecodeStep(const v1::Step& step) {
  switch (step.operation_case()) {
    case v1::Step::kIncrement: return Decode(step.increment());
    case v1::Step::kConvolve: return Decode(step.convolve());
    case v1::Step::kSort: return Decode(step.sort());
    case v1::Step::kReduce: return Decode(step.reduce());
    case v1::Step::OPERATION_NOT_SET: break;
  }
  return InvalidArgument("the step needs one of increment, convolve, sort and reduce");
}

}  // namespace gpulane::server
