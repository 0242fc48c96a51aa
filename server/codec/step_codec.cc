#include "server/codec/step_codec.h"

#include <array>
#include <utility>

#include "absl/strings/numbers.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "gpu/ops/concatenate/concatenate.h"
#include "gpu/ops/convolve/convolve.h"
#include "gpu/ops/filter/filter.h"
#include "gpu/ops/gather/gather.h"
#include "gpu/ops/generate/generate.h"
#include "gpu/ops/increment/increment.h"
#include "gpu/ops/move/move.h"
#include "gpu/ops/power/power.h"
#include "gpu/ops/reduce/reduce.h"
#include "gpu/ops/scan/scan.h"
#include "gpu/ops/scatter/scatter.h"
#include "gpu/ops/search/search.h"
#include "gpu/ops/sort/sort.h"
#include "gpu/ops/transform/transform.h"
#include "gpu/ops/unique/runs.h"
#include "server/codec/enum_codec.h"
#include "server/codec/move_codec.h"

namespace gpulane::server {
namespace {

using Pass = DecodedStep::Pass;
using Passes = std::vector<Pass>;

constexpr int kMaxJoined = 255;

constexpr std::array kModes = {
    std::pair(v1::MODE_SAME, Convolve::Mode::kSame),
    std::pair(v1::MODE_FULL, Convolve::Mode::kFull),
    std::pair(v1::MODE_VALID, Convolve::Mode::kValid),
    std::pair(v1::MODE_CAUSAL, Convolve::Mode::kCausal),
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
  ASSIGN_OR_RETURN(op.boundary, DecodeBoundary(message.boundary()));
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

// Along `axis`, in place of the message's. Any and all are counts.
absl::StatusOr<Passes> DecodeAlong(const v1::Reduce& message, std::optional<int> axis,
                                   bool keep_dims) {
  const bool any = message.op() == v1::REDUCTION_ANY;
  const bool all = message.op() == v1::REDUCTION_ALL;
  Reduce op{Reduce::Kind::kCountNonzero, axis, keep_dims, message.skip_nan(), message.ddof()};
  if (!any && !all) {
    ASSIGN_OR_RETURN(op.kind, DecodeEnum("op", message.op(), kReductions, op.kind));
  }
  Pass pass{op};
  if (message.has_other()) pass.extras.push_back({"other", &message.other()});
  if (all) return Passes{{Transform{"logical_not"}}, pass, {Transform{"logical_not"}}};
  return any ? Passes{pass, {CastTo(DType::kBool)}} : Passes{pass};
}

absl::StatusOr<Passes> Decode(const v1::Reduce& message, const std::optional<ArraySpec>& input) {
  if (message.op() == v1::REDUCTION_UNSPECIFIED) {
    return InvalidArgument("reduce.op is required, such as REDUCTION_SUM");
  }
  if (message.axes().empty() || !input)
    return DecodeAlong(message, AxisOf(message), message.keep_dims());
  if (message.has_axis()) return InvalidArgument("axis and axes exclude each other");
  ASSIGN_OR_RETURN(const std::vector<int> axes,
                   input->Axes({message.axes().begin(), message.axes().end()}));
  if (axes.size() == 1) return DecodeAlong(message, axes[0], message.keep_dims());
  if (std::ssize(axes) == input->rank())
    return DecodeAlong(message, std::nullopt, message.keep_dims());
  if (message.has_other()) return InvalidArgument("dot takes one axis, or all of them");

  const MergedAxes merged = MergeAxes(input->rank(), axes);
  ASSIGN_OR_RETURN(Passes passes, DecodeAlong(message, merged.axis, /*keep_dims=*/false));
  passes.insert(passes.begin(), {merged.merge});
  if (message.keep_dims()) passes.push_back({merged.restore});
  return passes;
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
  Pass pass{.op = *function == "pow" && !op.to ? Op(Power()) : Op(op), .swap = message.swap()};
  for (const v1::Array& operand : message.operands()) {
    pass.extras.push_back({absl::StrCat("operands[", pass.extras.size(), "]"), &operand, true});
  }
  return Passes{pass};
}

absl::StatusOr<Passes> Decode(const v1::Gather& message) {
  if (!message.has_indices()) return InvalidArgument("gather.indices is required");
  if (message.along_axis() && !message.has_axis()) return InvalidArgument("along_axis needs axis");
  return Passes{
      {message.along_axis() ? Op(GatherAlong{message.axis()}) : Op(Gather{AxisOf(message)}),
       {{"indices", &message.indices()}}}};
}

absl::StatusOr<Passes> Decode(const v1::Scatter& message) {
  if (!message.has_indices()) return InvalidArgument("scatter.indices is required");
  if (!message.has_values()) return InvalidArgument("scatter.values is required");
  return Passes{{Scatter{AxisOf(message)},
                 {{"indices", &message.indices()}, {"values", &message.values(), true}}}};
}

absl::StatusOr<Passes> Decode(const v1::Search& message) {
  if (!message.has_values()) return InvalidArgument("search.values is required");
  return Passes{
      {Search{message.right()}, {{"values", &message.values(), !message.swap()}}, message.swap()}};
}

absl::StatusOr<Passes> Decode(const v1::Concatenate& message) {
  if (message.operands_size() > kMaxJoined) {
    return InvalidArgument("operands has ", message.operands_size(), " entries but may have ",
                           kMaxJoined);
  }
  Pass pass{Concatenate{message.axis()}};
  for (const v1::Array& operand : message.operands())
    pass.extras.push_back({absl::StrCat("operands[", pass.extras.size(), "]"), &operand});
  return Passes{pass};
}

absl::StatusOr<Passes> DecodeAsMove(const auto& message) {
  ASSIGN_OR_RETURN(const moves::Any move, DecodeMove(message));
  return Passes{{Move{{move}}}};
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

absl::StatusOr<Passes> DecodePasses(const v1::Step& step, const std::optional<ArraySpec>& input) {
  switch (step.operation_case()) {
    case v1::Step::kIncrement: return Decode(step.increment());
    case v1::Step::kConvolve: return Decode(step.convolve());
    case v1::Step::kSort: return Decode(step.sort());
    case v1::Step::kReduce: return Decode(step.reduce(), input);
    case v1::Step::kScan: return Decode(step.scan());
    case v1::Step::kTransform: return Decode(step.transform());
    case v1::Step::kGather: return Decode(step.gather());
    case v1::Step::kFilter: return Decode(step.filter());
    case v1::Step::kPartition: return Decode(step.partition());
    case v1::Step::kUnique: return Decode(step.unique());
    case v1::Step::kReverse: return Decode(step.reverse());
    case v1::Step::kGenerate: return Decode(step.generate());
    case v1::Step::kCopy: return Passes{{Transform{"cast", input ? std::optional(input->dtype) : std::nullopt}}};
    case v1::Step::kReshape: return DecodeAsMove(step.reshape());
    case v1::Step::kSlice: return DecodeAsMove(step.slice());
    case v1::Step::kTranspose: return DecodeAsMove(step.transpose());
    case v1::Step::kBroadcast: return DecodeAsMove(step.broadcast());
    case v1::Step::kPad: return DecodeAsMove(step.pad());
    case v1::Step::kRoll: return DecodeAsMove(step.roll());
    case v1::Step::kRepeat: return DecodeAsMove(step.repeat());
    case v1::Step::kConcatenate: return Decode(step.concatenate());
    case v1::Step::kScatter: return Decode(step.scatter());
    case v1::Step::kSearch: return Decode(step.search());
    case v1::Step::OPERATION_NOT_SET: break;
  }
  return InvalidArgument(
      "the step needs one of the operations that this daemon knows, such as convolve");
}

}  // namespace

bool PlanningReads(const v1::Step& step, std::string_view name) {
  return step.convolve().mask().ref() == name || step.convolve().second_mask().ref() == name;
}

absl::StatusOr<DecodedStep> DecodeStep(const v1::Step& step,
                                       const std::optional<ArraySpec>& input) {
  ASSIGN_OR_RETURN(Passes passes, DecodePasses(step, input));
  return DecodedStep{step.descriptor()->FindFieldByNumber(step.operation_case())->name(),
                     std::move(passes)};
}

}  // namespace gpulane::server
