#include "client/transport/flowing_inputs.h"

#include <algorithm>

namespace gpulane::client {
namespace {

// Those that could flow: on this host, with rows, and not a mask.
FlowingInputs InputsWithRows(const Request& request) {
  FlowingInputs inputs;
  for (int i = 0; i < std::ssize(request.inputs); ++i) {
    const NamedArray& input = request.inputs[i];
    const auto is_mask = [&](const v1::Step& step) {
      return !input.name.empty() && (step.convolve().mask().ref() == input.name ||
                                     step.convolve().second_mask().ref() == input.name);
    };
    if (input.handle.empty() && input.array.rank() > 0 &&
        std::ranges::none_of(request.steps, is_mask))
      inputs.push_back(i);
  }
  return inputs;
}

// Those of `inputs` that have as many axes and rows as `leader`.
FlowingInputs FlowingWith(const Request& request, int leader, FlowingInputs inputs) {
  const Array& leading = request.inputs[leader].array;
  std::erase_if(inputs, [&](int input) {
    const Array& array = request.inputs[input].array;
    return array.rank() != leading.rank() || array.shape()[0] != leading.shape()[0];
  });
  return inputs;
}

}  // namespace

absl::StatusOr<std::vector<FlowingInputs>> ChooseFlowingInputs(const Request& request) {
  const FlowingInputs inputs = InputsWithRows(request);
  if (inputs.empty())
    return InvalidArgument("the transport flow needs an input that has rows and is not stored");
  const int largest = *std::ranges::max_element(
      inputs, {}, [&](int input) { return request.inputs[input].array.count(); });
  std::vector<FlowingInputs> choices = {FlowingWith(request, largest, inputs)};
  if (choices[0].front() != inputs.front())
    choices.push_back(FlowingWith(request, inputs.front(), inputs));
  return choices;
}

}  // namespace gpulane::client
