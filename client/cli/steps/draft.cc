#include "client/cli/steps/draft.h"

#include "base/quote.h"
#include "base/status_macros.h"
#include "client/cli/files/alpha.h"
#include "client/cli/files/every_input.h"
#include "client/cli/files/files.h"
#include "client/cli/layout/named_axes.h"
#include "client/cli/operands/operand.h"
#include "client/cli/output/messages.h"
#include "client/cli/steps/step_table.h"

namespace gpulane::cli {

Draft::Draft(const Arguments& arguments, const Dataset& input, Format output, size_t steps)
    : arguments_(arguments), input_(input), output_(output), alone_(steps == 1) {
  AddInput(std::string(kInputName), input);
}

absl::Status Draft::FindLayouts(const StepArguments& step, LayoutFinder& finder) {
  const v1::Step& next = step.message;
  const bool hyperstack = input_.image && input_.image->stack.size() > 1;
  const bool medium = input_.audio || input_.image || input_.table;
  // A mask's rank, and the length of a signal that is cut into segments, count for any input.
  const bool needed =
      next.has_convolve() || next.has_stft() || next.has_welch() || !step.axis_names.empty() ||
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

absl::StatusOr<v1::Step> Draft::Begin(const StepArguments& step) {
  if (!step.from.empty() && !IsName(step.from)) {
    return ForEveryInput(InvalidArgument("--from ", Quote(step.from),
                                         " is neither input nor a name that --as has given"));
  }
  RETURN_IF_ERROR(ForEveryInput(CheckOperands(step)));
  v1::Step message = step.message;
  message.set_input(step.from);
  read_ = step.from.empty() ? layouts_.outputs[0] : layouts_.Of(step.from);
  RETURN_IF_ERROR(
      ResolveAxes(step, input_, read_, message, WarnAbout(InputName(arguments_.input))));
  return message;
}

void Draft::End(const StepArguments& step, v1::Step message) {
  message.mutable_outputs()->Assign(step.as.begin(), step.as.end());
  names_.insert(step.as.begin(), step.as.end());
  request_.steps.push_back(std::move(message));
}

v1::Step& Draft::RunBefore(v1::Step& message) {
  v1::Step& earlier = request_.steps.emplace_back(message);
  message.clear_input();
  return earlier;
}

absl::Status Draft::CheckAxisGiven(const StepArguments& step, bool given) const {
  if (given || read_.medium || read_.rank < 2 || !(input_.audio || input_.image))
    return absl::OkStatus();
  return InvalidArgument(step.name, " needs --axis here, because earlier steps changed the axes");
}

absl::StatusOr<std::vector<int>> Draft::DefaultAxes(const StepArguments& step) const {
  RETURN_IF_ERROR(CheckAxisGiven(step, false));
  if (image()) return std::vector{read_.pages, read_.pages + 1};
  return sound() || table() ? std::vector{0} : std::vector<int>();
}

std::string Draft::NameOfPrevious() {
  if (request_.steps.empty()) return std::string(kInputName);
  v1::Step& previous = request_.steps.back();
  if (previous.outputs().empty())
    previous.add_outputs(absl::StrCat("step ", request_.steps.size()));
  return previous.outputs(0);
}

absl::Status Draft::Refer(const std::string& text, v1::Array& field) {
  if (IsName(text)) return ReferToFile(text, field);
  ASSIGN_OR_RETURN(Dataset operand, LoadOperand(arguments_, text));
  // The input has come without its alpha channel.
  if (input_.image && input_.image->alpha) RETURN_IF_ERROR(DetachAlpha(operand).status());
  Attach(operand, field);
  return absl::OkStatus();
}

absl::Status Draft::ReferToFile(const std::string& text, v1::Array& field) {
  field.set_ref(text);
  if (IsName(text)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Dataset file, LoadOther(arguments_, text));
  Attach(file, field);
  return absl::OkStatus();
}

void Draft::Attach(Dataset operand, v1::Array& field) {
  if (input_.image && input_.image->page_axes > 1) UnfoldPages(operand);
  field.set_ref(absl::StrCat("operand ", request_.inputs.size()));
  AddInput(field.ref(), operand);
}

void Draft::ReadWidened(const Array& widened, v1::Step& message) {
  // Other steps may still read the input as it was.
  if (alone_) request_.inputs.clear();
  message.set_input(absl::StrCat(kWidenedName, request_.inputs.size()));
  AddInput(message.input(), {widened});
}

void Draft::AddInput(const std::string& name, const Dataset& data) {
  request_.inputs.push_back({name, data.array, data.handle});
  names_.insert(name);
}

}  // namespace gpulane::cli
