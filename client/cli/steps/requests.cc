#include "client/cli/steps/requests.h"

#include <cmath>
#include <vector>

#include "absl/strings/numbers.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "client/cli/files/every_input.h"
#include "client/cli/steps/chain.h"
#include "client/cli/steps/draft.h"
#include "client/cli/steps/shape_steps.h"
#include "client/cli/steps/signal_steps.h"
#include "client/cli/steps/spectrum_steps.h"
#include "client/cli/steps/step_table.h"
#include "client/cli/steps/total_steps.h"
#include "client/cli/steps/window_steps.h"

namespace gpulane::cli {
namespace {

void AlongTime(auto& how) {
  if (!how.has_axis()) how.set_axis(0);
}

absl::Status CompleteReverse(const Draft& draft, v1::Reverse& how) {
  if (draft.sound()) AlongTime(how);
  if (how.has_axis() || !(draft.image() || draft.table())) return absl::OkStatus();
  if (draft.read().pages > 1)
    return InvalidArgument("reverse needs --axis y for the rows or --axis x for the columns");
  return InvalidArgument("reverse needs --axis ", draft.read().pages, " for the rows or --axis ",
                         draft.read().pages + 1, " for the columns");
}

// Channels and a table's columns are left alone, unless --axis names them.
absl::Status CompleteShape(const StepArguments& step, const Draft& draft, v1::Step& message) {
  RETURN_IF_ERROR(ForEveryInput(ParseShapeOperands(step, message)));
  if (message.has_pad() && message.pad().axes().empty()) {
    ASSIGN_OR_RETURN(const std::vector<int> axes, draft.DefaultAxes(step));
    message.mutable_pad()->mutable_axes()->Assign(axes.begin(), axes.end());
    return absl::OkStatus();
  }
  const bool along_rows = draft.sound() || draft.table();
  const bool rolls = message.has_roll() && message.roll().axes().empty();
  const bool repeats = message.has_repeat() && !message.repeat().has_axis();
  if (!rolls && !repeats) return absl::OkStatus();
  if (draft.image())
    return InvalidArgument(step.name, " needs --axis y for the rows or --axis x for the columns");
  if (along_rows)
    rolls ? message.mutable_roll()->add_axes(0) : message.mutable_repeat()->set_axis(0);
  return draft.CheckAxisGiven(step, along_rows);
}

absl::Status CompleteTransform(const StepArguments& step, Draft& draft, v1::Transform& how) {
  if (TakesType(how.function())) {
    ASSIGN_OR_RETURN(const Dtype dtype, ForEveryInput(ParseDtype(step.operands[0])));
    how.set_dtype(dtype);
    return absl::OkStatus();
  }
  for (const std::string& operand : step.operands) {
    RETURN_IF_ERROR(draft.Refer(operand, *how.add_operands()));
  }
  return absl::OkStatus();
}

absl::Status CompleteGenerate(const StepArguments& step, v1::Generate& how) {
  std::vector<double> numbers = {0, 1};
  for (size_t i = 0; i < step.operands.size(); ++i) {
    if (!absl::SimpleAtod(step.operands[i], &numbers[i])) {
      return InvalidArgument(Quote(step.operands[i]), " is not a number");
    }
    if (absl::int128 whole;
        absl::SimpleAtoi(step.operands[i], &whole) && std::abs(numbers[i]) >= 0x1p53) {
      return InvalidArgument(whole, " would be rounded; start from 0 and add it");
    }
  }
  if (how.has_fill()) {
    how.set_fill(numbers[0]);
  } else {
    how.mutable_sequence()->set_start(numbers[0]);
    how.mutable_sequence()->set_step(numbers[1]);
  }
  return absl::OkStatus();
}

absl::Status CompleteSort(const StepArguments& step, Draft& draft, v1::Step& message) {
  v1::Sort& how = *message.mutable_sort();
  if (draft.sound()) AlongTime(how);
  if (!how.has_axis() && draft.table()) {
    return InvalidArgument(
        "the table has ", draft.input().array.shape()[1],
        " columns: sort whole rows with sort --by-column, each column with --axis 0, "
        "each row with --axis 1, or pick one with --column");
  }
  RETURN_IF_ERROR(draft.CheckAxisGiven(step, how.has_axis()));
  // A second name asks for the keys as well.
  how.set_omit_sorted((how.indices() || step.keys) && step.as.size() < 2);
  if (!step.keys) return absl::OkStatus();

  // The keys are what the daemon sorts, and the step's input goes along with them.
  how.mutable_payload()->set_ref(step.from.empty() ? draft.NameOfPrevious() : step.from);
  v1::Array keys;
  RETURN_IF_ERROR(draft.ReferToFile(*step.keys, keys));
  message.set_input(keys.ref());
  const Array& sent = draft.request().inputs.back().array;
  if (draft.request().steps.empty() && sent.shape() != draft.input().array.shape()) {
    return InvalidArgument("--by has ", sent.ToString(), " but needs the shape of the input, ",
                           draft.input().array.ToString());
  }
  return absl::OkStatus();
}

absl::Status CompleteHistogram(const StepArguments& step, Draft& draft, v1::Histogram& how) {
  if (step.keys) RETURN_IF_ERROR(draft.Refer(*step.keys, *how.mutable_edges()));
  return step.other ? draft.ReferToFile(*step.other, *how.mutable_weights()) : absl::OkStatus();
}

absl::Status CompleteReduce(const StepArguments& step, Draft& draft, v1::Step& message) {
  if (step.keys) return draft.ReferToFile(*step.keys, *GroupByKey(message).mutable_keys());
  v1::Reduce& how = *message.mutable_reduce();
  // A daemon of 0.1 knows only that field.
  if (how.axes_size() == 1) {
    how.set_axis(how.axes(0));
    how.clear_axes();
  }
  if ((how.op() == v1::REDUCTION_DOT) != step.other.has_value()) {
    return ForEveryInput(InvalidArgument("--op dot and --with FILE go together"));
  }
  return step.other ? draft.ReferToFile(*step.other, *how.mutable_other()) : absl::OkStatus();
}

// Puts the step's operands in its message, and the defaults of the input's kind of file.
absl::Status Complete(const StepArguments& step, Draft& draft, v1::Step& message) {
  switch (message.operation_case()) {
    case v1::Step::kTransform: return CompleteTransform(step, draft, *message.mutable_transform());
    case v1::Step::kGenerate:
      return ForEveryInput(CompleteGenerate(step, *message.mutable_generate()));
    case v1::Step::kGather:
      return draft.Refer(step.operands[0], *message.mutable_gather()->mutable_indices());
    case v1::Step::kFilter:
      return draft.Refer(step.operands[0], *message.mutable_filter()->mutable_condition());
    case v1::Step::kPartition:
      return draft.Refer(step.operands[0], *message.mutable_partition()->mutable_condition());
    case v1::Step::kConvolve: return CompleteConvolve(step, draft, message);
    case v1::Step::kRankFilter:
      return CompleteRankFilter(step, draft, *message.mutable_rank_filter());
    case v1::Step::kResample: return CompleteResample(step, draft, message);
    case v1::Step::kIir: return CompleteIir(step, draft, message);
    case v1::Step::kFft: return CompleteFft(step, draft, *message.mutable_fft());
    case v1::Step::kStft:
      return CompleteSegments(step, draft, *message.mutable_stft()->mutable_segments());
    case v1::Step::kWelch:
      return CompleteSegments(step, draft, *message.mutable_welch()->mutable_segments());
    case v1::Step::kSort: return CompleteSort(step, draft, message);
    case v1::Step::kReduce: return CompleteReduce(step, draft, message);
    case v1::Step::kQuantile:
      return ForEveryInput(ParseQuantiles(step.operands[0], *message.mutable_quantile()));
    case v1::Step::kHistogram: return CompleteHistogram(step, draft, *message.mutable_histogram());
    case v1::Step::kReverse: return CompleteReverse(draft, *message.mutable_reverse());
    case v1::Step::kScatter:
      RETURN_IF_ERROR(draft.Refer(step.operands[0], *message.mutable_scatter()->mutable_indices()));
      return draft.Refer(step.operands[1], *message.mutable_scatter()->mutable_values());
    case v1::Step::kSearch:
      return draft.Refer(step.operands[0], *message.mutable_search()->mutable_values());
    case v1::Step::kConcatenate:
      return draft.Refer(step.operands[0], *message.mutable_concatenate()->add_operands());
    case v1::Step::kReshape:
    case v1::Step::kSlice:
    case v1::Step::kTranspose:
    case v1::Step::kBroadcast:
    case v1::Step::kPad:
    case v1::Step::kRoll:
    case v1::Step::kRepeat: return CompleteShape(step, draft, message);
    case v1::Step::kScan:
      if (draft.sound()) AlongTime(*message.mutable_scan());
      break;
    case v1::Step::kIncrement:
    case v1::Step::kUnique:
    case v1::Step::kReduceByKey:
    case v1::Step::kCopy:
    case v1::Step::OPERATION_NOT_SET: break;
  }
  return absl::OkStatus();
}

absl::Status Add(const StepArguments& step, Draft& draft) {
  ASSIGN_OR_RETURN(v1::Step message, draft.Begin(step));
  RETURN_IF_ERROR(Complete(step, draft, message));
  draft.End(step, std::move(message));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Request> ComposeRequest(const Arguments& arguments,
                                       std::span<const StepArguments> steps, const Dataset& input,
                                       Format output, LayoutFinder& layouts) {
  Draft draft(arguments, input, output, steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    RETURN_IF_ERROR(draft.FindLayouts(steps[i], layouts));
    RETURN_IF_ERROR(Within(LabelOf(i, steps.size()), Add(steps[i], draft)));
  }
  return std::move(draft).Finish();
}

absl::StatusOr<Request> RequestFor(const Arguments& arguments, Request plan, const Dataset& input,
                                   Format output, LayoutFinder& layouts) {
  Request request = std::move(plan);
  if (arguments.plan.empty()) {
    ASSIGN_OR_RETURN(request, ComposeRequest(arguments, arguments.steps, input, output, layouts));
  } else {
    request.inputs.insert(request.inputs.begin(),
                          {std::string(kInputName), input.array, input.handle});
  }
  if (!arguments.outputs.empty()) request.outputs = arguments.outputs;
  return request;
}

}  // namespace gpulane::cli
