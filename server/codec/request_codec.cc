#include "server/codec/request_codec.h"

#include <optional>
#include <string>
#include <utility>

#include "base/quote.h"
#include "base/status_macros.h"
#include "gpu/runtime/plan_builder.h"
#include "server/codec/array_codec.h"
#include "server/codec/step_codec.h"

namespace gpulane::server {
namespace {

constexpr int kMaxInputs = 256;
constexpr int kMaxSteps = 256;
constexpr int kMaxOutputs = 1024;

absl::Status CheckCount(std::string_view field, int count, int least, int most) {
  if (count >= least && count <= most) return absl::OkStatus();
  return InvalidArgument(field, " has ", count, " entries; ", least, " to ", most, " are allowed");
}

class RequestDecoder {
 public:
  absl::StatusOr<DecodedRequest> Decode(const v1::RunRequest& request, bool streamed) && {
    RETURN_IF_ERROR(CheckCount("inputs", request.inputs_size(), 0, kMaxInputs));
    RETURN_IF_ERROR(CheckCount("steps", request.steps_size(), 1, kMaxSteps));
    RETURN_IF_ERROR(CheckCount("outputs", request.outputs_size(), 0, kMaxOutputs));

    for (int i = 0; i < request.inputs_size(); ++i) {
      const v1::NamedArray& input = request.inputs(i);
      const std::string name = i == 0 && input.name().empty() ? "input" : input.name();
      const std::string label = name == "input" ? name : absl::StrCat("input ", Quote(name));
      ASSIGN_OR_RETURN(DecodedArray array, Within(label, DecodeArray(input.array(), streamed)));
      const ValueId value = AddArray(name, std::move(array));
      RETURN_IF_ERROR(Within(absl::StrCat("inputs[", i, "]"), builder_.Name(value, name)));
      if (i == 0) previous_ = value;
    }
    for (int i = 0; i < request.steps_size(); ++i) {
      const std::string label = request.steps_size() > 1 ? absl::StrCat("steps[", i, "]") : "";
      RETURN_IF_ERROR(Within(label, AddStep(request.steps(i), label)));
    }
    const std::vector<std::string> outputs(request.outputs().begin(), request.outputs().end());
    ASSIGN_OR_RETURN(Plan plan, std::move(builder_).Build(outputs));
    return DecodedRequest{std::move(plan), std::move(elements_)};
  }

 private:
  ValueId AddArray(std::string_view name, DecodedArray decoded) {
    if (!decoded.elements.empty() && decoded.spec.bytes() <= PlanBuilder::kMaxConstantBytes) {
      return builder_.AddConstant(decoded.spec, decoded.weak, decoded.elements);
    }
    elements_.push_back(std::move(decoded.elements));
    return builder_.AddInput(name, decoded.spec, decoded.weak);
  }

  absl::StatusOr<ValueId> AddExtra(const DecodedStep::Extra& extra) {
    const v1::Array& array = *extra.array;
    if (array.ref().empty()) {
      ASSIGN_OR_RETURN(DecodedArray decoded, DecodeArray(array, /*may_follow=*/false));
      if (extra.may_be_scalar && array.shape().empty() && decoded.spec.count() == 1)
        decoded.spec.shape.clear();
      return AddArray("", std::move(decoded));
    }
    if (array.dtype() != v1::DTYPE_UNSPECIFIED || !array.shape().empty() || array.weak() ||
        !array.data().empty() || HasPlainNumbers(array)) {
      return InvalidArgument("with ref, leave the other fields unset");
    }
    return builder_.Find(array.ref());
  }

  absl::Status AddStep(const v1::Step& message, const std::string& label) {
    ASSIGN_OR_RETURN(const DecodedStep step, DecodeStep(message));
    if (!message.input().empty()) {
      ASSIGN_OR_RETURN(previous_, Within("input", builder_.Find(message.input())));
    }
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
      ASSIGN_OR_RETURN(previous_, builder_.Apply(pass.operation, std::move(operands)));
    }
    return builder_.NameResults(
        std::vector<std::string>(message.outputs().begin(), message.outputs().end()));
  }

  PlanBuilder builder_;
  std::vector<absl::Cord> elements_;
  std::optional<ValueId> previous_;
};

}  // namespace

absl::StatusOr<DecodedRequest> DecodeRequest(const v1::RunRequest& request, bool streamed) {
  return RequestDecoder().Decode(request, streamed);
}

}  // namespace gpulane::server
