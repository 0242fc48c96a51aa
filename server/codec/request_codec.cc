#include "server/codec/request_codec.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "base/limit.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "gpu/plan/fusion.h"
#include "gpu/plan/plan_builder.h"
#include "server/codec/array_codec.h"
#include "server/codec/step_codec.h"

namespace gpulane::server {
namespace {

constexpr int kMaxInputs = 256;
constexpr int kMaxOutputs = 1024;

absl::Status CheckCount(std::string_view field, int count, int least, int most) {
  if (count >= least && count <= most) return absl::OkStatus();
  return InvalidArgument(field, " has ", count, " entries; ", least, " to ", most, " are allowed");
}

class RequestDecoder {
 public:
  explicit RequestDecoder(const CallerResources& resources) : resources_(resources) {}

  absl::StatusOr<DecodedRequest> Decode(const v1::RunRequest& request, Delivery delivery,
                                        int max_steps) && {
    RETURN_IF_ERROR(CheckCount("inputs", request.inputs_size(), 0, kMaxInputs));
    RETURN_IF_ERROR(
        PastLimit(Limit::kSteps, CheckCount("steps", request.steps_size(), 1, max_steps)));
    RETURN_IF_ERROR(CheckCount("outputs", request.outputs_size(), 0, kMaxOutputs));

    RETURN_IF_ERROR(DecodeDestinations(request.options()));

    for (int i = 0; i < request.inputs_size(); ++i) {
      const v1::NamedArray& input = request.inputs(i);
      const std::string name = i == 0 && input.name().empty() ? "input" : input.name();
      const std::string label = name == "input" ? name : absl::StrCat("input ", Quote(name));
      ASSIGN_OR_RETURN(DecodedArray array,
                       Within(label, Decode(input.array(), delivery != Delivery::kMessage)));
      const ValueId value = AddArray(name, std::move(array));
      RETURN_IF_ERROR(Within(absl::StrCat("inputs[", i, "]"), builder_.NameInput(value, name)));
      if (i == 0) previous_ = value;
    }
    for (int i = 0; i < request.steps_size(); ++i) {
      const std::string label = request.steps_size() > 1 ? absl::StrCat("steps[", i, "]") : "";
      RETURN_IF_ERROR(Within(label, AddStep(request.steps(i), label)));
    }
    const std::vector<std::string> outputs(request.outputs().begin(), request.outputs().end());
    std::optional<std::vector<std::string>> kept;
    if (const v1::Store& store = request.options().store(); request.options().has_store()) {
      kept.emplace(store.names().begin(), store.names().end());
    }
    ASSIGN_OR_RETURN(decoded_.plan, std::move(builder_).BuildUnfused(outputs, kept));
    return std::move(decoded_);
  }

 private:
  absl::Status DecodeDestinations(const v1::Options& options) {
    if (options.has_store()) {
      RETURN_IF_ERROR(
          CheckCount("options.store.names", options.store().names_size(), 0, kMaxOutputs));
      ASSIGN_OR_RETURN(decoded_.expiry,
                       resources_.arrays->ExpiryFor(options.store().expiry_seconds()));
    }
    if (options.has_output_region()) {
      decoded_.output_span = options.output_region();
      ASSIGN_OR_RETURN(decoded_.output_place,
                       Within("options.output_region", resources_.Find(decoded_.output_span)));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<DecodedArray> Decode(const v1::Array& array, bool may_follow) const {
    ASSIGN_OR_RETURN(DecodedArray decoded, DecodeArray(array, resources_, may_follow));
    // Both lie within the region, so their ends cannot overflow.
    const v1::RegionSpan& in = array.region();
    const v1::RegionSpan& out = decoded_.output_span;
    if (in.region() == out.region() &&
        std::max(in.offset(), out.offset()) <
            std::min(in.offset() + in.length(), out.offset() + out.length())) {
      return InvalidArgument("region overlaps options.output_region");
    }
    return decoded;
  }

  ValueId AddArray(std::string_view name, DecodedArray decoded) {
    if (decoded.origin)
      return builder_.AddExternal(decoded.spec, decoded.weak, *std::move(decoded.origin));
    if (!decoded.elements.empty() && decoded.spec.bytes() <= PlanBuilder::kMaxConstantBytes) {
      return builder_.AddConstant(decoded.spec, decoded.weak, decoded.elements);
    }
    decoded_.elements.push_back(std::move(decoded.elements));
    return builder_.AddInput(name, decoded.spec, decoded.weak);
  }

  absl::StatusOr<ValueId> AddExtra(const DecodedStep::Extra& extra) {
    const v1::Array& array = *extra.array;
    if (array.ref().empty()) {
      ASSIGN_OR_RETURN(DecodedArray decoded, Decode(array, /*may_follow=*/false));
      if (extra.may_be_scalar && HasPlainNumbers(array) && array.shape().empty() &&
          decoded.spec.count() == 1)
        decoded.spec.shape.clear();
      return AddArray("", std::move(decoded));
    }
    if (array.dtype() != v1::DTYPE_UNSPECIFIED || !array.shape().empty() || array.weak() ||
        !array.data().empty() || HasPlainNumbers(array) || !array.handle().empty() ||
        array.has_region()) {
      return InvalidArgument("with ref, leave the other fields unset");
    }
    return builder_.Find(array.ref());
  }

  absl::Status AddStep(const v1::Step& message, const std::string& label) {
    if (!message.input().empty()) {
      ASSIGN_OR_RETURN(previous_, Within("input", builder_.Find(message.input())));
    }
    std::optional<DType> input;
    if (previous_) input = builder_.SpecOf(*previous_).dtype;
    ASSIGN_OR_RETURN(const DecodedStep step, DecodeStep(message, input));
    builder_.BeginStep({label, step.name});
    for (const DecodedStep::Pass& pass : step.passes) {
      std::vector<ValueId> operands;
      if (pass.needs_input) {
        if (!previous_)
          return InvalidArgument("inputs has 0 entries, but ", step.name, " needs one");
        operands.push_back(*previous_);
      }
      for (const DecodedStep::Extra& extra : pass.extras) {
        ASSIGN_OR_RETURN(operands.emplace_back(), Within(extra.field, AddExtra(extra)));
      }
      if (pass.swap) std::swap(operands[0], operands[1]);
      ASSIGN_OR_RETURN(previous_, builder_.Apply(pass.op, std::move(operands)));
    }
    return builder_.NameResults(
        std::vector<std::string>(message.outputs().begin(), message.outputs().end()));
  }

  const CallerResources& resources_;
  PlanBuilder builder_;
  DecodedRequest decoded_;
  std::optional<ValueId> previous_;
};

}  // namespace

absl::StatusOr<DecodedRequest> DecodeRequest(const v1::RunRequest& request,
                                             const CallerResources& resources, Delivery delivery,
                                             int max_steps) {
  absl::StatusOr<DecodedRequest> decoded =
      RequestDecoder(resources).Decode(request, delivery, max_steps);
  if (decoded.ok()) Fuse(decoded->plan);
  return decoded;
}

absl::StatusOr<DecodedRequest> DecodeUnfused(const v1::RunRequest& request,
                                             const CallerResources& resources, int max_steps) {
  return RequestDecoder(resources).Decode(request, Delivery::kStream, max_steps);
}

}  // namespace gpulane::server
