#include "client/cli/steps/requests.h"

#include <cmath>
#include <set>
#include <vector>

#include "absl/strings/numbers.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "client/cli/files/alpha.h"
#include "client/cli/files/every_input.h"
#include "client/cli/files/files.h"
#include "client/cli/operands/operand.h"
#include "client/cli/output/messages.h"
#include "client/cli/steps/chain.h"
#include "client/cli/steps/layout.h"
#include "client/cli/steps/named_axes.h"
#include "client/cli/steps/shape_steps.h"
#include "client/cli/steps/step_table.h"
#include "client/cli/steps/total_steps.h"
#include "client/formats/elements.h"
#include "client/formats/image/pixels.h"

namespace gpulane::cli {
namespace {

class Composer {
 public:
  Composer(const Arguments& arguments, const Dataset& input, Format output, size_t steps)
      : arguments_(arguments), input_(input), output_(output), alone_(steps == 1) {
    AddInput(std::string(kInputName), input);
  }

  // Finds the layouts after the steps so far, if the defaults of `step` depend on them.
  absl::Status FindLayouts(const StepArguments& step, LayoutFinder& finder) {
    const v1::Step& next = step.message;
    const bool hyperstack = input_.image && input_.image->stack.size() > 1;
    const bool medium = input_.audio || input_.image || input_.table;
    // A mask's rank counts for any input.
    const bool needed =
        next.has_convolve() || !step.axis_names.empty() ||
        (hyperstack && (next.has_reduce() || next.has_quantile() || next.has_gather())) ||
        (medium && FileRulesOf(next).has_default_axis);
    if (request_.steps.empty() || !needed) {
      layouts_ = LayoutsOfInputs(input_, request_);
      return absl::OkStatus();
    }
    // A copy stands in for `next`, so that the daemon labels a faulty step as one of several.
    Request so_far = request_;
    so_far.steps.emplace_back().mutable_copy();
    ASSIGN_OR_RETURN(layouts_, finder.Find(arguments_, input_, so_far));
    return absl::OkStatus();
  }

  // After FindLayouts().
  absl::Status Add(const StepArguments& step) {
    if (!step.from.empty() && !names_.contains(step.from)) {
      return ForEveryInput(InvalidArgument("--from ", Quote(step.from),
                                           " is neither input nor a name that --as has given"));
    }
    RETURN_IF_ERROR(ForEveryInput(CheckOperands(step)));
    v1::Step message = step.message;
    message.set_input(step.from);
    read_ = step.from.empty() ? layouts_.outputs[0] : layouts_.Of(step.from);
    RETURN_IF_ERROR(
        ResolveAxes(step, input_, read_, message, WarnAbout(InputName(arguments_.input))));
    RETURN_IF_ERROR(Complete(step, message));
    message.mutable_outputs()->Assign(step.as.begin(), step.as.end());
    names_.insert(step.as.begin(), step.as.end());
    request_.steps.push_back(std::move(message));
    return absl::OkStatus();
  }

  Request Finish() && { return std::move(request_); }

 private:
  // What the step reads is still the input's kind of thing.
  bool sound() const { return read_.medium && input_.audio; }
  bool image() const { return read_.medium && input_.image; }
  bool table() const { return read_.medium && input_.table && read_.rank == 2; }

  // The last axis is no safe default for what was sound or an image, and still has several axes.
  absl::Status CheckAxisGiven(const StepArguments& step, bool given) const {
    if (given || read_.medium || read_.rank < 2 || !(input_.audio || input_.image))
      return absl::OkStatus();
    return InvalidArgument(step.name, " needs --axis here, because earlier steps changed the axes");
  }

  // Puts the step's operands in its message, and the defaults of the input's kind of file.
  absl::Status Complete(const StepArguments& step, v1::Step& message) {
    switch (message.operation_case()) {
      case v1::Step::kTransform: return CompleteTransform(step, *message.mutable_transform());
      case v1::Step::kGenerate:
        return ForEveryInput(CompleteGenerate(step, *message.mutable_generate()));
      case v1::Step::kGather:
        return Refer(step.operands[0], *message.mutable_gather()->mutable_indices());
      case v1::Step::kFilter:
        return Refer(step.operands[0], *message.mutable_filter()->mutable_condition());
      case v1::Step::kPartition:
        return Refer(step.operands[0], *message.mutable_partition()->mutable_condition());
      case v1::Step::kConvolve: return CompleteConvolve(step, message);
      case v1::Step::kSort: return CompleteSort(step, message);
      case v1::Step::kReduce: return CompleteReduce(step, message);
      case v1::Step::kQuantile:
        return ForEveryInput(ParseQuantiles(step.operands[0], *message.mutable_quantile()));
      case v1::Step::kHistogram: return CompleteHistogram(step, *message.mutable_histogram());
      case v1::Step::kReverse: return CompleteReverse(*message.mutable_reverse());
      case v1::Step::kScatter:
        RETURN_IF_ERROR(Refer(step.operands[0], *message.mutable_scatter()->mutable_indices()));
        return Refer(step.operands[1], *message.mutable_scatter()->mutable_values());
      case v1::Step::kSearch:
        return Refer(step.operands[0], *message.mutable_search()->mutable_values());
      case v1::Step::kConcatenate:
        return Refer(step.operands[0], *message.mutable_concatenate()->add_operands());
      case v1::Step::kReshape:
      case v1::Step::kSlice:
      case v1::Step::kTranspose:
      case v1::Step::kBroadcast:
      case v1::Step::kPad:
      case v1::Step::kRoll:
      case v1::Step::kRepeat: return CompleteShape(step, message);
      case v1::Step::kScan:
        if (sound()) AlongTime(*message.mutable_scan());
        break;
      case v1::Step::kIncrement:
      case v1::Step::kUnique:
      case v1::Step::kReduceByKey:
      case v1::Step::kCopy:
      case v1::Step::OPERATION_NOT_SET: break;
    }
    return absl::OkStatus();
  }

  absl::Status CompleteReverse(v1::Reverse& how) const {
    if (sound()) AlongTime(how);
    if (how.has_axis() || !(image() || table())) return absl::OkStatus();
    if (read_.pages > 1)
      return InvalidArgument("reverse needs --axis y for the rows or --axis x for the columns");
    return InvalidArgument("reverse needs --axis ", read_.pages, " for the rows or --axis ",
                           read_.pages + 1, " for the columns");
  }

  // Channels and a table's columns are left alone, unless --axis names them.
  absl::Status CompleteShape(const StepArguments& step, v1::Step& message) const {
    RETURN_IF_ERROR(ForEveryInput(ParseShapeOperands(step, message)));
    const bool along_rows = sound() || table();
    if (message.has_pad() && message.pad().axes().empty()) {
      if (along_rows || image()) message.mutable_pad()->add_axes(read_.pages);
      if (image()) message.mutable_pad()->add_axes(read_.pages + 1);
      return CheckAxisGiven(step, !message.pad().axes().empty());
    }
    const bool rolls = message.has_roll() && message.roll().axes().empty();
    const bool repeats = message.has_repeat() && !message.repeat().has_axis();
    if (!rolls && !repeats) return absl::OkStatus();
    if (image())
      return InvalidArgument(step.name, " needs --axis y for the rows or --axis x for the columns");
    if (along_rows)
      rolls ? message.mutable_roll()->add_axes(0) : message.mutable_repeat()->set_axis(0);
    return CheckAxisGiven(step, along_rows);
  }

  static void AlongTime(auto& how) {
    if (!how.has_axis()) how.set_axis(0);
  }

  absl::Status CompleteTransform(const StepArguments& step, v1::Transform& how) {
    if (TakesType(how.function())) {
      ASSIGN_OR_RETURN(const Dtype dtype, ForEveryInput(ParseDtype(step.operands[0])));
      how.set_dtype(dtype);
      return absl::OkStatus();
    }
    for (const std::string& operand : step.operands) {
      RETURN_IF_ERROR(Refer(operand, *how.add_operands()));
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

  absl::Status CompleteConvolve(const StepArguments& step, v1::Step& message) {
    v1::Convolve& how = *message.mutable_convolve();
    int mask_rank = 0;
    if (names_.contains(step.mask)) {
      how.mutable_mask()->set_ref(step.mask);
      mask_rank = layouts_.Of(step.mask).rank;
    } else {
      const auto rate = input_.audio ? std::optional(input_.audio->sample_rate) : std::nullopt;
      ASSIGN_OR_RETURN(Dataset mask, LoadMask(arguments_, step.mask, rate));
      if (mask.audio) RETURN_IF_ERROR(ApplyImpulseResponse(mask, message));
      if (!mask.audio) mask_rank = mask.array.rank();
      if (sound() && how.axes().empty() && mask_rank != 1) {
        return InvalidArgument("the mask is ", mask.array.ToString(),
                               ", but sound needs a 1-D mask");
      }
      // Samples and pixels are rounded far more coarsely than float32, which has the fastest
      // kernels.
      const bool coarse =
          IsSound(output_) || (IsImage(output_) && SizeOf(SampleType(input_, output_)) <= 2);
      if (coarse) mask.array = mask.array.AsWeak();
      Attach(mask, *how.mutable_mask());
    }
    if (image() && how.boundary() == v1::BOUNDARY_UNSPECIFIED)
      how.set_boundary(v1::BOUNDARY_REFLECT);
    RETURN_IF_ERROR(CheckAxisGiven(step, !how.axes().empty()));
    if (how.axes().empty()) {
      if (sound() || image()) how.add_axes(read_.pages);
      if (image()) how.add_axes(read_.pages + 1);
    }

    // A 1-D mask runs along each axis in turn. The last two make one separable step.
    while (mask_rank == 1 && how.axes_size() > 2) {
      v1::Step& earlier = request_.steps.emplace_back(message);
      earlier.mutable_convolve()->mutable_axes()->Truncate(1);
      how.mutable_axes()->erase(how.axes().begin());
      message.clear_input();
    }
    if (mask_rank == 1 && how.axes_size() == 2) *how.mutable_second_mask() = how.mask();
    return absl::OkStatus();
  }

  // A mask that is sound is an impulse response, with one mask for each channel.
  absl::Status ApplyImpulseResponse(const Dataset& mask, v1::Step& message) {
    v1::Convolve& how = *message.mutable_convolve();
    if (input_.audio && mask.audio && input_.audio->sample_rate != mask.audio->sample_rate) {
      return InvalidArgument("the mask has ", mask.audio->sample_rate,
                             " samples a second but the input has ", input_.audio->sample_rate,
                             "; resample one of them first");
    }
    if (how.mode() == v1::MODE_UNSPECIFIED) how.set_mode(v1::MODE_FULL);
    if (how.axes().empty()) how.add_axes(0);
    if (mask.array.rank() == 1) return absl::OkStatus();
    how.set_channel_axis(-1);
    if (read_.rank != 1) return absl::OkStatus();

    const int64_t channels = mask.array.shape()[1];
    const bool reads_input =
        message.input().empty() ? request_.steps.empty() : message.input() == kInputName;
    if (!reads_input || !input_.handle.empty()) {
      return InvalidArgument("one channel can take on the mask's ", channels,
                             " only in a step that reads the input from a file");
    }
    Say("the input has one channel and the mask ", channels, ", so the result has ", channels);
    const Array column = input_.array.Reshaped({input_.array.count(), 1});
    ASSIGN_OR_RETURN(const Array widened, Take(column, 1, std::vector<int64_t>(channels)));
    // Other steps may still read the input as it was.
    if (alone_) request_.inputs.clear();
    message.set_input(absl::StrCat(kWidenedName, request_.inputs.size()));
    AddInput(message.input(), {widened});
    return absl::OkStatus();
  }

  absl::Status CompleteSort(const StepArguments& step, v1::Step& message) {
    v1::Sort& how = *message.mutable_sort();
    if (sound()) AlongTime(how);
    if (!how.has_axis() && table()) {
      return InvalidArgument(
          "the table has ", input_.array.shape()[1],
          " columns: sort whole rows with sort --by-column, each column with --axis 0, "
          "each row with --axis 1, or pick one with --column");
    }
    RETURN_IF_ERROR(CheckAxisGiven(step, how.has_axis()));
    // A second name asks for the keys as well.
    how.set_omit_sorted((how.indices() || step.keys) && step.as.size() < 2);
    if (!step.keys) return absl::OkStatus();

    // The keys are what the daemon sorts, and the step's input goes along with them.
    how.mutable_payload()->set_ref(step.from.empty() ? NameOfPrevious() : step.from);
    v1::Array keys;
    RETURN_IF_ERROR(ReferToFile(*step.keys, keys));
    message.set_input(keys.ref());
    const Array& sent = request_.inputs.back().array;
    if (request_.steps.empty() && sent.shape() != input_.array.shape()) {
      return InvalidArgument("--by has ", sent.ToString(), " but needs the shape of the input, ",
                             input_.array.ToString());
    }
    return absl::OkStatus();
  }

  absl::Status CompleteHistogram(const StepArguments& step, v1::Histogram& how) {
    if (step.keys) RETURN_IF_ERROR(Refer(*step.keys, *how.mutable_edges()));
    return step.other ? ReferToFile(*step.other, *how.mutable_weights()) : absl::OkStatus();
  }

  absl::Status CompleteReduce(const StepArguments& step, v1::Step& message) {
    if (step.keys) return ReferToFile(*step.keys, *GroupByKey(message).mutable_keys());
    v1::Reduce& how = *message.mutable_reduce();
    // A daemon of 0.1 knows only that field.
    if (how.axes_size() == 1) {
      how.set_axis(how.axes(0));
      how.clear_axes();
    }
    if ((how.op() == v1::REDUCTION_DOT) != step.other.has_value()) {
      return ForEveryInput(InvalidArgument("--op dot and --with FILE go together"));
    }
    return step.other ? ReferToFile(*step.other, *how.mutable_other()) : absl::OkStatus();
  }

  std::string NameOfPrevious() {
    if (request_.steps.empty()) return std::string(kInputName);
    v1::Step& previous = request_.steps.back();
    if (previous.outputs().empty())
      previous.add_outputs(absl::StrCat("step ", request_.steps.size()));
    return previous.outputs(0);
  }

  // These make `field` refer to the value named `text`, or else to a further input.
  absl::Status Refer(const std::string& text, v1::Array& field) {
    if (names_.contains(text)) return ReferToFile(text, field);
    ASSIGN_OR_RETURN(Dataset operand, LoadOperand(arguments_, text));
    // The input has come without its alpha channel.
    if (input_.image && input_.image->alpha) RETURN_IF_ERROR(DetachAlpha(operand).status());
    Attach(operand, field);
    return absl::OkStatus();
  }

  absl::Status ReferToFile(const std::string& text, v1::Array& field) {
    field.set_ref(text);
    if (names_.contains(text)) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Dataset file, LoadOther(arguments_, text));
    Attach(file, field);
    return absl::OkStatus();
  }

  void Attach(Dataset operand, v1::Array& field) {
    if (input_.image && input_.image->page_axes > 1) UnfoldPages(operand);
    field.set_ref(absl::StrCat("operand ", request_.inputs.size()));
    AddInput(field.ref(), operand);
  }

  void AddInput(const std::string& name, const Dataset& data) {
    request_.inputs.push_back({name, data.array, data.handle});
    names_.insert(name);
  }

  const Arguments& arguments_;
  const Dataset& input_;
  const Format output_;
  const bool alone_;
  Request request_;
  // Those of the inputs, and those that --as has given.
  std::set<std::string> names_;
  Layouts layouts_;
  // Of what the current step reads.
  Layout read_;
};

}  // namespace

absl::StatusOr<Request> ComposeRequest(const Arguments& arguments,
                                       std::span<const StepArguments> steps, const Dataset& input,
                                       Format output, LayoutFinder& layouts) {
  Composer composer(arguments, input, output, steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    RETURN_IF_ERROR(composer.FindLayouts(steps[i], layouts));
    RETURN_IF_ERROR(Within(LabelOf(i, steps.size()), composer.Add(steps[i])));
  }
  return std::move(composer).Finish();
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
