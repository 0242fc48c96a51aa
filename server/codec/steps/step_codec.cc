#include "server/codec/steps/step_codec.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/numbers.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "gpu/ops/concatenate/concatenate.h"
#include "gpu/ops/filter/filter.h"
#include "gpu/ops/gather/gather.h"
#include "gpu/ops/generate/generate.h"
#include "gpu/ops/increment/increment.h"
#include "gpu/ops/move/move.h"
#include "gpu/ops/power/power.h"
#include "gpu/ops/scan/scan.h"
#include "gpu/ops/scatter/scatter.h"
#include "gpu/ops/search/search.h"
#include "gpu/ops/sort/sort.h"
#include "gpu/ops/transform/transform.h"
#include "server/codec/enum_codec.h"
#include "server/codec/steps/convolve_codec.h"
#include "server/codec/steps/filter_codec.h"
#include "server/codec/steps/groups_codec.h"
#include "server/codec/steps/move_codec.h"
#include "server/codec/steps/spectrum_codec.h"
#include "server/codec/steps/totals_codec.h"

namespace gpulane::server {
namespace {

// Those of this file would hide them.
using server::Decode;

constexpr int kMaxJoined = 255;

constexpr std::array kScans = {
    std::pair(v1::REDUCTION_SUM, Scan::Kind::kSum),
    std::pair(v1::REDUCTION_PROD, Scan::Kind::kProd),
    std::pair(v1::REDUCTION_MIN, Scan::Kind::kMin),
    std::pair(v1::REDUCTION_MAX, Scan::Kind::kMax),
};

// For a step that is one operation on its input and on these.
absl::Status Apply(StepBuilder& step, const Op& op, std::vector<ValueId> operands = {},
                   bool swap = false) {
  operands.insert(operands.begin(), step.Input());
  if (swap) std::swap(operands[0], operands[1]);
  step.Do(op, std::move(operands));
  return step.status();
}

// `add` is given each with the name of its field.
std::vector<ValueId> OperandsOf(const auto& message, auto add) {
  std::vector<ValueId> operands;
  for (const v1::Array& operand : message.operands())
    operands.push_back(add(absl::StrCat("operands[", operands.size(), "]"), operand));
  return operands;
}

absl::Status Decode(const v1::Increment& message, StepBuilder& step) {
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
  return Apply(step, op);
}

absl::Status Decode(const v1::Sort& message, StepBuilder& step) {
  const Sort op{.axis = message.has_axis() ? message.axis() : -1,
                .descending = message.descending(),
                .sorted = !message.omit_sorted(),
                .indices = message.indices(),
                .top = message.has_top() ? message.top() : Sort().top};
  if (!message.has_payload()) return Apply(step, op);
  return Apply(step, op, {step.Field("payload", message.payload())});
}

absl::Status Decode(const v1::Scan& message, StepBuilder& step) {
  Scan op{.axis = AxisOf(message), .exclusive = message.exclusive()};
  ASSIGN_OR_RETURN(op.kind, DecodeEnum("scan.op", message.op(), kScans, op.kind));
  return Apply(step, op);
}

absl::Status Decode(const v1::Transform& message, StepBuilder& step) {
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
  const auto add = [&](std::string_view field, const v1::Array& operand) {
    return step.Field(field, operand, /*may_be_scalar=*/true);
  };
  return Apply(step, *function == "pow" && !op.to ? Op(Power()) : Op(op), OperandsOf(message, add),
               message.swap());
}

absl::Status Decode(const v1::Gather& message, StepBuilder& step) {
  if (!message.has_indices()) return InvalidArgument("gather.indices is required");
  if (message.along_axis() && !message.has_axis()) return InvalidArgument("along_axis needs axis");
  return Apply(step,
               message.along_axis() ? Op(GatherAlong{message.axis()}) : Op(Gather{AxisOf(message)}),
               {step.Field("indices", message.indices())});
}

absl::Status Decode(const v1::Scatter& message, StepBuilder& step) {
  if (!message.has_indices()) return InvalidArgument("scatter.indices is required");
  if (!message.has_values()) return InvalidArgument("scatter.values is required");
  return Apply(step, Scatter{AxisOf(message)},
               {step.Field("indices", message.indices()),
                step.Field("values", message.values(), /*may_be_scalar=*/true)});
}

absl::Status Decode(const v1::Search& message, StepBuilder& step) {
  if (!message.has_values()) return InvalidArgument("search.values is required");
  const ValueId values =
      step.FieldLikeInput("values", message.values(), /*may_be_scalar=*/!message.swap());
  return Apply(step, Search{message.right()}, {values}, message.swap());
}

absl::Status Decode(const v1::Concatenate& message, StepBuilder& step) {
  if (message.operands_size() > kMaxJoined) {
    return InvalidArgument("operands has ", message.operands_size(), " entries but may have ",
                           kMaxJoined);
  }
  const auto add = [&](std::string_view field, const v1::Array& operand) {
    return step.FieldLikeInput(field, operand);
  };
  return Apply(step, Concatenate{message.axis()}, OperandsOf(message, add));
}

absl::Status DecodeAsMove(const auto& message, StepBuilder& step) {
  ASSIGN_OR_RETURN(const moves::Any move, DecodeMove(message));
  return Apply(step, Move{{move}});
}

absl::Status Decode(const v1::Filter& message, StepBuilder& step) {
  if (!message.has_condition()) return InvalidArgument("filter.condition is required");
  return Apply(step, Filter{message.indices()}, {step.Field("condition", message.condition())});
}

absl::Status Decode(const v1::Partition& message, StepBuilder& step) {
  if (!message.has_condition()) return InvalidArgument("partition.condition is required");
  return Apply(step, Partition(), {step.Field("condition", message.condition())});
}

absl::Status Decode(const v1::Reverse& message, StepBuilder& step) {
  return Apply(step, Reverse{AxisOf(message)});
}

absl::Status Decode(const v1::Generate& message, StepBuilder& step) {
  Generate op{.start = message.fill()};
  if (message.has_sequence()) {
    op.start = message.sequence().start();
    op.step = message.sequence().has_step() ? message.sequence().step() : 1;
  } else if (!message.has_fill()) {
    return InvalidArgument("generate needs one of fill and sequence");
  }
  ASSIGN_OR_RETURN(op.dtype, DecodeDtype(message.dtype()));
  if (!message.shape().empty()) op.shape.emplace(message.shape().begin(), message.shape().end());
  if (!op.shape) return Apply(step, op);
  step.Do(op, {});
  return step.status();
}

absl::Status DecodeOperation(const v1::Step& message, StepBuilder& step) {
  switch (message.operation_case()) {
    case v1::Step::kIncrement: return Decode(message.increment(), step);
    case v1::Step::kConvolve: return Decode(message.convolve(), step);
    case v1::Step::kSort: return Decode(message.sort(), step);
    case v1::Step::kReduce: return Decode(message.reduce(), step);
    case v1::Step::kScan: return Decode(message.scan(), step);
    case v1::Step::kTransform: return Decode(message.transform(), step);
    case v1::Step::kGather: return Decode(message.gather(), step);
    case v1::Step::kFilter: return Decode(message.filter(), step);
    case v1::Step::kPartition: return Decode(message.partition(), step);
    case v1::Step::kUnique: return Decode(message.unique(), step);
    case v1::Step::kReverse: return Decode(message.reverse(), step);
    case v1::Step::kGenerate: return Decode(message.generate(), step);
    case v1::Step::kCopy: return Apply(step, CastTo(step.SpecOf(step.Input()).dtype));
    case v1::Step::kReshape: return DecodeAsMove(message.reshape(), step);
    case v1::Step::kSlice: return DecodeAsMove(message.slice(), step);
    case v1::Step::kTranspose: return DecodeAsMove(message.transpose(), step);
    case v1::Step::kBroadcast: return DecodeAsMove(message.broadcast(), step);
    case v1::Step::kPad: return DecodeAsMove(message.pad(), step);
    case v1::Step::kRoll: return DecodeAsMove(message.roll(), step);
    case v1::Step::kRepeat: return DecodeAsMove(message.repeat(), step);
    case v1::Step::kConcatenate: return Decode(message.concatenate(), step);
    case v1::Step::kScatter: return Decode(message.scatter(), step);
    case v1::Step::kSearch: return Decode(message.search(), step);
    case v1::Step::kQuantile: return Decode(message.quantile(), step);
    case v1::Step::kHistogram: return Decode(message.histogram(), step);
    case v1::Step::kReduceByKey: return Decode(message.reduce_by_key(), step);
    case v1::Step::kRankFilter: return Decode(message.rank_filter(), step);
    case v1::Step::kResample: return Decode(message.resample(), step);
    case v1::Step::kIir: return Decode(message.iir(), step);
    case v1::Step::kFft: return Decode(message.fft(), step);
    case v1::Step::kStft: return Decode(message.stft(), step);
    case v1::Step::kWelch: return Decode(message.welch(), step);
    case v1::Step::OPERATION_NOT_SET: break;
  }
  return InvalidArgument(
      "the step needs one of the operations that this daemon knows, such as convolve");
}

}  // namespace

bool PlanningReads(const v1::Step& step, std::string_view name) {
  const v1::Convolve& convolve = step.convolve();
  return convolve.mask().ref() == name || convolve.second_mask().ref() == name ||
         std::ranges::count(convolve.factors(), name, &v1::Array::ref) > 0;
}

std::string_view NameOf(const v1::Step& step) {
  const auto* field = v1::Step::descriptor()->FindFieldByNumber(step.operation_case());
  return field != nullptr ? field->name() : std::string_view();
}

absl::Status DecodeStep(const v1::Step& message, StepBuilder& step) {
  const absl::Status decoded = DecodeOperation(message, step);
  return step.status().ok() ? decoded : step.status();
}

}  // namespace gpulane::server
