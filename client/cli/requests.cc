#include "client/cli/requests.h"

#include <vector>

#include "base/status_macros.h"
#include "client/cli/files.h"
#include "client/cli/mask.h"
#include "client/cli/messages.h"
#include "client/formats/elements.h"

namespace gpulane::cli {
namespace {

Request WithInput(const Array& input) { return {.inputs = {{"input", input}}}; }

// Makes `field` refer to `array`, as a further input.
void Attach(Request& request, const std::string& name, const Array& array, v1::Array& field) {
  request.inputs.push_back({name, array});
  field.set_ref(name);
}

// A mask that is sound is an impulse response, with one mask for each channel.
absl::Status ApplyImpulseResponse(const Dataset& input, const Dataset& mask, Array& samples,
                                  v1::Convolve& how) {
  if (input.audio && mask.audio && input.audio->sample_rate != mask.audio->sample_rate) {
    return InvalidArgument("the mask has ", mask.audio->sample_rate,
                           " samples a second but the input has ", input.audio->sample_rate,
                           "; resample one of them first");
  }
  if (how.mode() == v1::MODE_UNSPECIFIED) how.set_mode(v1::MODE_FULL);
  if (how.axes().empty()) how.add_axes(0);
  if (mask.array.rank() == 1) return absl::OkStatus();
  how.set_channel_axis(-1);
  if (samples.rank() == 1) {
    const int64_t channels = mask.array.shape()[1];
    Say("the input has one channel and the mask ", channels, ", so the result has ", channels);
    ASSIGN_OR_RETURN(
        samples, Take(samples.Reshaped({samples.count(), 1}), 1, std::vector<int64_t>(channels)));
  }
  return absl::OkStatus();
}

}  // namespace

Request IncrementRequest(const Arguments& arguments, const Dataset& input) {
  Request request = WithInput(input.array);
  *request.steps.emplace_back().mutable_increment() = arguments.increment;
  return request;
}

absl::StatusOr<Request> ConvolveRequest(const Arguments& arguments, const Dataset& input,
                                        Format output) {
  ASSIGN_OR_RETURN(Dataset mask, LoadMask(arguments));
  Request request = WithInput(input.array);
  v1::Convolve how = arguments.convolve;
  if (mask.audio) {
    RETURN_IF_ERROR(ApplyImpulseResponse(input, mask, request.inputs[0].array, how));
  } else if (input.audio && how.axes().empty()) {
    if (mask.array.rank() != 1)
      return InvalidArgument("the mask is ", mask.array.ToString(), ", but sound needs a 1-D mask");
    how.add_axes(0);
  }
  if (input.image) {
    if (how.boundary() == v1::BOUNDARY_UNSPECIFIED) how.set_boundary(v1::BOUNDARY_REFLECT);
    if (how.axes().empty()) {
      how.add_axes(0);
      how.add_axes(1);
    }
  }
  // Samples and pixels are rounded far more coarsely than float32, which has the fast kernels.
  if (output == Format::kWav || output == Format::kPng) mask.array = mask.array.AsWeak();
  Attach(request, "mask", mask.array, *how.mutable_mask());

  if (mask.array.rank() != 1 || how.axes_size() < 2) {
    *request.steps.emplace_back().mutable_convolve() = how;
    return request;
  }
  // A 1-D mask along several axes is one pass for each.
  for (const int axis : how.axes()) {
    v1::Convolve& pass = *request.steps.emplace_back().mutable_convolve() = how;
    pass.clear_axes();
    pass.add_axes(axis);
  }
  return request;
}

absl::StatusOr<Request> SortRequest(const Arguments& arguments, const Dataset& input) {
  Request request = WithInput(input.array);
  v1::Sort& how = *request.steps.emplace_back().mutable_sort() = arguments.sort;
  if (!how.has_axis() && input.audio) how.set_axis(0);
  if (!how.has_axis() && input.table && input.array.rank() == 2) {
    return InvalidArgument("the table has ", input.array.shape()[1],
                           " columns: sort whole rows with --by-column, each column with --axis 0, "
                           "each row with --axis 1, or pick one with --column");
  }
  if (arguments.sort_column) how.set_indices(true);
  if (arguments.sort_keys) {
    ASSIGN_OR_RETURN(const Dataset keys, LoadOther(arguments, *arguments.sort_keys));
    if (keys.array.shape() != input.array.shape()) {
      return InvalidArgument("--by has ", keys.array.ToString(),
                             " but needs the shape of the input, ", input.array.ToString());
    }
    request.inputs[0].array = keys.array;
    Attach(request, "payload", input.array, *how.mutable_payload());
  }
  how.set_omit_sorted(how.indices() || how.has_payload());
  return request;
}

absl::StatusOr<Request> ReduceRequest(const Arguments& arguments, const Dataset& input) {
  Request request = WithInput(input.array);
  v1::Reduce& how = *request.steps.emplace_back().mutable_reduce() = arguments.reduce;
  if ((how.op() == v1::REDUCTION_DOT) != arguments.dot_with.has_value()) {
    return InvalidArgument("--op dot and --with FILE go together");
  }
  if (arguments.dot_with) {
    ASSIGN_OR_RETURN(const Dataset other, LoadOther(arguments, *arguments.dot_with));
    Attach(request, "other", other.array, *how.mutable_other());
  }
  return request;
}

}  // namespace gpulane::cli
