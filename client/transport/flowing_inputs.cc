#include "client/transport/flowing_inputs.h"

#include <algorithm>
#include <set>
#include <string>

namespace gpulane::client {
namespace {

// The names of the arrays that a step needs whole: masks, taps, windows and states.
std::set<std::string> NamesOfParameters(const Request& request) {
  std::set<std::string> names;
  for (const v1::Step& step : request.steps) {
    names.insert({step.convolve().mask().ref(), step.convolve().second_mask().ref(),
                  step.resample().taps().ref(), step.iir().state().ref(),
                  step.stft().segments().window().ref(), step.welch().segments().window().ref()});
    for (const v1::Array& factor : step.convolve().factors()) names.insert(factor.ref());
  }
  names.erase("");
  return names;
}

// Those that could flow: on this host, with rows, and none of those.
FlowingInputs InputsWithRows(const Request& request) {
  const std::set<std::string> parameters = NamesOfParameters(request);
  FlowingInputs inputs;
  for (int i = 0; i < std::ssize(request.inputs); ++i) {
    const NamedArray& input = request.inputs[i];
    if (input.handle.empty() && input.array.rank() > 0 && !parameters.contains(input.name))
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
