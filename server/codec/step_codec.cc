#include "server/codec/step_codec.h"

#include <array>
#include <utility>

#include "absl/strings/numbers.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "gpu/ops/convolve/convolve.h"
#include "gpu/ops/filter/filter.h"
#include "gpu/ops/gather/gather.h"
#include "gpu/ops/generate/generate.h"
#include "gpu/ops/increment/increment.h"
#include "gpu/ops/reduce/reduce.h"
#include "gpu/ops/scan/scan.h"
#include "gpu/ops/sort/sort.h"
#include "gpu/ops/transform/transform.h"
#include "gpu/ops/unique/runs.h"
#include "server/codec/enum_codec.h"

namespace gpulane::server {
namespace {

using Pass = DecodedStep::Pass;
using Passes = std::vector<Pass>;

constexpr std::array kModes = {
    std::pair(v1::MODE_SAME, Convolve::Mode::kSame),
    std::pair(v1::MODE_FULL, Convolve::Mode::kFull),
    std::pair(v1::MODE_VALID, Convolve::Mode::kValid),
    std::pair(v1::MODE_CAUSAL, Convolve::Mode::kCausal),
};

constexpr std::array kBoundaries = {
    std::pair(v1::BOUNDARY_ZERO, Boundary::kZero),
    std::pair(v1::BOUNDARY_NEAREST, Boundary::kNearest),
    std::pair(v1::BOUNDARY_REFLECT, Boundary::kReflect),
    std::pair(v1::BOUNDARY_MIRROR, Boundary::kMirror),
    std::pair(v1::BOUNDARY_WRAP, Boundary::kWrap),
};

constexpr std::array kReductions = {
    std::pair(v1::REDUCTION_SUM, Reduce::Kind::kSum),
    std::pair(v1::REDUCTION_PROD, Reduce::Kind::kProd),
    std::pair(v1::REDUCTION_MIN, Reduce::Kind::kMin),
    std::pair(v1::REDUCTION_MAX, Reduce::Kind::kMax),
    std::pair(v1::REDUCTION_MEAN, Reduce::Kind::kMean),
    std::pair(v1::REDUCTION_VAR, Reduce::Kind::kVar),
    std::pair(v1::REDUCTION_STD, Reduce::Kind::kStd),
    std::pair(v1::REDUCTION_ARGMIN, Reduce::Kind::kArgmin),
    std::pair(v1::REDUCTION_ARGMAX, Reduce::Kind::kArgmax),
    std::pair(v1::REDUCTION_COUNT_NONZERO, Reduce::Kind::kCountNonzero),
    std::pair(v1::REDUCTION_DOT, Reduce::Kind::kDot),
};

constexpr std::array kScans = {
    std::pair(v1::REDUCTION_SUM, Scan::Kind::kSum),
    std::pair(v1::REDUCTION_PROD, Scan::Kind::kProd),
    std::pair(v1::REDUCTION_MIN, Scan::Kind::kMin),
    std::pair(v1::REDUCTION_MAX, Scan::Kind::kMax),
};

std::optional<int> AxisOf(const auto& message) {
  return message.has_axis() ? std::optional(message.axis()) : std::nullopt;
}

absl::StatusOr<Passes> Decode(const v1::Increment& message) {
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
  return Passes{{op}};
}

absl::StatusOr<Passes> Decode(const v1::Convolve& message) {
  if (!message.has_mask()) return InvalidArgument("convolve.mask is required");
  Convolve op{.correlate = message.correlate(),
              .axes = {message.axes().begin(), message.axes().end()}};
  ASSIGN_OR_RETURN(op.mode, DecodeEnum("mode", message.mode(), kModes, op.mode));
  ASSIGN_OR_RETURN(op.boundary,
                   DecodeEnum("boundary", message.boundary(), kBoundaries, op.boundary));
  if (message.has_channel_axis()) op.channel_axis = message.channel_axis();
  if (message.algorithm() != "auto") op.algorithm = message.algorithm();
  if (!message.has_second_mask()) return Passes{{op, {{"mask", &message.mask()}}}};
  Convolve second = op;
  op.half = 0;
  second.half = 1;
  return Passes{{op, {{"mask", &message.mask()}}},
                {second, {{"second_mask", &message.second_mask()}}}};
}

absl::StatusOr<Passes> Decode(const v1::Sort& message) {
  Pass pass{Sort{.axis = message.has_axis() ? message.axis() : -1,
                 .descending = message.descending(),
                 .sorted = !message.omit_sorted(),
                 .indices = message.indices(),
                 .top = message.has_top() ? message.top() : Sort().top}};
  if (message.has_payload()) pass.extras.push_back({"payload", &message.payload()});
  return Passes{pass};
}

absl::StatusOr<Passes> Decode(const v1::Reduce& message) {
  if (message.op() == v1::REDUCTION_UNSPECIFIED) {
    return InvalidArgument("reduce.op is required, such as REDUCTION_SUM");
  }
  Reduce op{
      .keep_dims = message.keep_dims(), .skip_nan = message.skip_nan(), .ddof = message.ddof()};
  ASSIGN_OR_RETURN(op.kind, DecodeEnum("op", message.op(), kReductions, op.kind));
  op.axis = AxisOf(message);
  Pass pass{op};
  if (message.has_other()) pass.extras.push_back({"other", &message.other()});
  return Passes{pass};
}

absl::StatusOr<Passes> Decode(const v1::Scan& message) {
  Scan op{.axis = AxisOf(message), .exclusive = message.exclusive()};
  ASSIGN_OR_RETURN(op.kind, DecodeEnum("scan.op", message.op(), kScans, op.kind));
  return Passes{{op}};
}

absl::StatusOr<Passes> Decode(const v1::Transform& message) {
  if (message.function() == v1::FUNCTION_UNSPECIFIED) {
    return InvalidArgument("transform.function is required, such as FUNCTION_ADD");
  }
  if (message.operands_size() > 2) {
    return InvalidArgument("operands has ", message.operands_size(),
                           " entries but no function takes over 2");
  }
  if (message.swap() && message.operands().empty()) return InvalidArgument("swap needs an operand");
  const std::optional<Function> function = Function::FromWire(message.function());
  if (!function) return UnknownValue("function", message.function());
  Transform op{*function};
  ASSIGN_OR_RETURN(op.to, DecodeDtype(message.dtype()));
  Pass pass{.op = op, .swap = message.swap()};
  for (const v1::Array& operand : message.operands()) {
    pass.extras.push_back({absl::StrCat("operands[", pass.extras.size(), "]"), &operand, true});
  }
  return Passes{pass};
}

absl::StatusOr<Passes> Decode(const v1::Gather& message) {
  if (!message.has_indices()) return InvalidArgument("gather.indices is required");
  return Passes{{Gather{AxisOf(message)}, {{"indices", &message.indices()}}}};
}

absl::StatusOr<Passes> Decode(const v1::Filter& message) {
  if (!message.has_condition()) return InvalidArgument("filter.condition is required");
  return Passes{{Filter{message.indices()}, {{"condition", &message.condition()}}}};
}

absl::StatusOr<Passes> Decode(const v1::Partition& message) {
  if (!message.has_condition()) return InvalidArgument("partition.condition is required");
  return Passes{{Partition(), {{"condition", &message.condition()}}}};
}

absl::StatusOr<Passes> Decode(const v1::Unique& message) {
  return Passes{{Sort{.axis = std::nullopt}}, {Runs{message.counts()}}};
}

absl::StatusOr<Passes> Decode(const v1::Reverse& message) {
  return Passes{{Reverse{AxisOf(message)}}};
}

absl::StatusOr<Passes> Decode(const v1::Generate& message) {
  Generate op{.start = message.fill()};
  if (message.has_sequence()) {
    op.start = message.sequence().start();
    op.step = message.sequence().has_step() ? message.sequence().step() : 1;
  } else if (!message.has_fill()) {
    return InvalidArgument("generate needs one of fill and sequence");
  }
  ASSIGN_OR_RETURN(op.dtype, DecodeDtype(message.dtype()));
  if (!message.shape().empty()) op.shape.emplace(message.shape().begin(), message.shape().end());
  return Passes{{.op = op, .needs_input = !op.shape}};
}

absl::StatusOr<Passes> DecodePasses(const v1::Step& step, std::optional<DType> input) {
  switch (step.operation_case()) {
    case v1::Step::kIncrement: return Decode(step.increment());
    case v1::Step::kConvolve: return Decode(step.convolve());
    case v1::Step::kSort: return Decode(step.sort());
    case v1::Step::kReduce: return Decode(step.reduce());
    case v1::Step::kScan: return Decode(step.scan());
    case v1::Step::kTransform: return Decode(step.transform());
    case v1::Step::kGather: return Decode(step.gather());
    case v1::Step::kFilter: return Decode(step.filter());
    case v1::Step::kPartition: return Decode(step.partition());
    case v1::Step::kUnique: return Decode(step.unique());
    case v1::Step::kReverse: return Decode(step.reverse());
    case v1::Step::kGenerate: return Decode(step.generate());
    case v1::Step::kCopy: return Passes{{Transform{"cast", input}}};
    case v1::Step::OPERATION_NOT_SET: break;
  }
  return InvalidArgument(
      "the step needs one of the operations that this daemon knows, such as convolve");
}

}  // namespace

bool PlanningReads(const v1::Step& step, std::string_view name) {
  return step.convolve().mask().ref() == name || step.convolve().second_mask().ref() == name;
}

absl::StatusOr<DecodedStep> DecodeStep(const v1::Step& step, std::optional<DType> input) {
  ASSIGN_OR_RETURN(Passes passes, DecodePasses(step, input));
  return DecodedStep{step.descriptor()->FindFieldByNumber(step.operation_case())->name(),
                     std::move(passes)};
}

}  // namespace gpulane::server
