#include "server/codec/request_codec.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "base/limit.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "gpu/plan/fusion.h"
#include "gpu/plan/plan_builder.h"
#include "server/codec/array_codec.h"
#include "server/codec/steps/step_codec.h"

namespace gpulane::server {
namespace {

constexpr int kMaxInputs = 256;
constexpr int kMaxOutputs = 1024;

absl::Status CheckCount(std::string_view field, int count, int least, int most) {
  if (count >= least && count <= most) return absl::OkStatus();
  return InvalidArgument(field, " has ", count, " entries; ", least, " to ", most, " are allowed");
}

std::string_view NameOfInput(const v1::RunRequest& request, int index) {
  const std::string_view name = request.inputs(index).name();
  return index == 0 && name.empty() ? "input" : name;
}

bool CanBeConstant(const DecodedArray& array) {
  return !array.elements.empty() && array.spec.bytes() <= PlanBuilder::kMaxConstantBytes;
}

// If outputs are to go to a device region, offers the first its place there, so that its kernel can
// write it in place. Where the others begin is known only as the job runs.
DecodedRequest WithOutputDevice(DecodedRequest request) {
  if (!request.output_place.exported) return request;
  Plan& plan = request.plan;
  plan.output_device = request.output_place.device;
  const auto first = std::ranges::find_if(
      plan.outputs, [&](const Plan::Port& output) { return !plan.values[output.value].kept; });
  if (first == plan.outputs.end()) return request;
  Plan::Value& value = plan.values[first->value];
  if (!value.origin && value.bound == 0 && value.spec.bytes() <= request.output_span.length())
    value.target = request.output_place;
  return request;
}

// It reads the arrays first, and then makes one plan for such arrays or takes it from the cache.
class RequestDecoder {
 public:
  RequestDecoder(const v1::RunRequest& request, const CallerResources& resources)
      : request_(request), resources_(resources) {}

  absl::Status ReadArrays(Delivery delivery, int max_steps) {
    RETURN_IF_ERROR(CheckCount("inputs", request_.inputs_size(), 0, kMaxInputs));
    const int least_steps = request_.outputs().empty() ? 1 : 0;
    RETURN_IF_ERROR(PastLimit(Limit::kSteps,
                              CheckCount("steps", request_.steps_size(), least_steps, max_steps)));
    RETURN_IF_ERROR(CheckCount("outputs", request_.outputs_size(), 0, kMaxOutputs));
    RETURN_IF_ERROR(ReadDestinations(request_.options()));

    for (int i = 0; i < request_.inputs_size(); ++i) {
      const std::string_view name = NameOfInput(request_, i);
      absl::StatusOr<DecodedArray> array =
          Read(request_.inputs(i).array(), delivery != Delivery::kMessage);
      if (!array.ok())
        return Within(name == "input" ? "input" : "input " + Quote(name), array.status());
      // Data is left out of the plan, which then serves all data of its type and shape.
      const auto reads = [&](const v1::Step& step) { return PlanningReads(step, name); };
      array->constant = CanBeConstant(*array) && (array->weak || array->spec.count() == 1 ||
                                                  std::ranges::any_of(request_.steps(), reads));
      inputs_.push_back(*std::move(array));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<DecodedRequest> PlanUnfused() {
    for (int i = 0; i < request_.inputs_size(); ++i) {
      const std::string_view name = NameOfInput(request_, i);
      const ValueId value = AddArray(name, std::move(inputs_[i]));
      RETURN_IF_ERROR(Within(absl::StrCat("inputs[", i, "]"), builder_.NameInput(value, name)));
      if (i == 0) previous_ = value;
    }
    for (int i = 0; i < request_.steps_size(); ++i) {
      const std::string label = request_.steps_size() > 1 ? absl::StrCat("steps[", i, "]") : "";
      RETURN_IF_ERROR(Within(label, AddStep(request_.steps(i), label)));
    }
    const std::vector<std::string> outputs(request_.outputs().begin(), request_.outputs().end());
    std::optional<std::vector<std::string>> kept;
    if (const v1::Store& store = request_.options().store(); request_.options().has_store()) {
      kept.emplace(store.names().begin(), store.names().end());
    }
    ASSIGN_OR_RETURN(decoded_.plan, std::move(builder_).BuildUnfused(outputs, kept));
    return std::move(decoded_);
  }

  absl::StatusOr<DecodedRequest> PlanFused(PlanCache* cache) {
    std::optional<std::string> key;
    if (cache != nullptr)
      key = PlanCache::KeyOf(request_, inputs_, decoded_.output_place, resources_.owner);
    if (const auto cached = key ? cache->Find(*key) : nullptr) return Bind(*cached);

    ASSIGN_OR_RETURN(DecodedRequest decoded, PlanUnfused());
    Fuse(decoded.plan);
    if (!key || steps_hold_data_) return decoded;
    CachedPlan cached{decoded.plan, decoded.placements = std::make_shared<Placements>()};
    for (Plan::Value& value : cached.plan.values) value.origin.reset();
    cache->Insert(*std::move(key), std::move(cached));
    return decoded;
  }

 private:
  absl::Status ReadDestinations(const v1::Options& options) {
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

  absl::StatusOr<DecodedArray> Read(const v1::Array& array, bool may_follow) const {
    ASSIGN_OR_RETURN(DecodedArray decoded, DecodeArray(array, resources_, may_follow));
    decoded.widen = array.widen() && IsHalf(decoded.spec.dtype);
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

  DecodedRequest Bind(const CachedPlan& cached) {
    decoded_.plan = cached.plan;
    decoded_.placements = cached.placements;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      DecodedArray& input = inputs_[i];
      if (!input.origin && !input.constant) decoded_.elements.push_back(std::move(input.elements));
      decoded_.plan.values[i].origin = std::move(input.origin);
    }
    return std::move(decoded_);
  }

  ValueId AddArray(std::string_view name, DecodedArray decoded) {
    const bool widen = decoded.widen;
    const ValueId value = AddElements(name, std::move(decoded));
    if (widen) to_widen_.insert(value);
    return value;
  }

  ValueId AddElements(std::string_view name, DecodedArray decoded) {
    if (decoded.origin)
      return builder_.AddExternal(decoded.spec, decoded.weak, *std::move(decoded.origin));
    if (decoded.constant) return builder_.AddConstant(decoded.spec, decoded.weak, decoded.elements);
    decoded_.elements.push_back(std::move(decoded.elements));
    return builder_.AddInput(name, decoded.spec, decoded.weak);
  }

  // Each step casts for itself, so that the cast can be fused with it.
  absl::StatusOr<ValueId> AsStepsGetIt(ValueId value) {
    return to_widen_.contains(value) ? builder_.Cast(value, DType::kFloat32) : value;
  }

  absl::StatusOr<ValueId> AddField(const v1::Array& array, bool may_be_scalar) {
    if (array.ref().empty()) {
      ASSIGN_OR_RETURN(DecodedArray decoded, Read(array, /*may_follow=*/false));
      if (may_be_scalar && HasPlainNumbers(array) && array.shape().empty() &&
          decoded.spec.count() == 1)
        decoded.spec.shape.clear();
      decoded.constant = CanBeConstant(decoded);
      steps_hold_data_ |= !decoded.constant;
      return AsStepsGetIt(AddArray("", std::move(decoded)));
    }
    if (array.dtype() != v1::DTYPE_UNSPECIFIED || !array.shape().empty() || array.weak() ||
        array.widen() || !array.data().empty() || HasPlainNumbers(array) ||
        !array.handle().empty() || array.has_region()) {
      return InvalidArgument("with ref, leave the other fields unset");
    }
    ASSIGN_OR_RETURN(const ValueId named, builder_.Find(array.ref()));
    return AsStepsGetIt(named);
  }

  absl::Status AddStep(const v1::Step& message, const std::string& label) {
    if (!message.input().empty()) {
      ASSIGN_OR_RETURN(previous_, Within("input", builder_.Find(message.input())));
    }
    builder_.BeginStep({label, NameOf(message)});
    if (previous_) {
      ASSIGN_OR_RETURN(previous_, AsStepsGetIt(*previous_));
    }
    const auto add_field = std::bind_front(&RequestDecoder::AddField, this);
    StepBuilder step(builder_, NameOf(message), previous_, add_field);
    RETURN_IF_ERROR(DecodeStep(message, step));
    previous_ = builder_.last_results().front().value;
    return builder_.NameResults(
        std::vector<std::string>(message.outputs().begin(), message.outputs().end()));
  }

  const v1::RunRequest& request_;
  const CallerResources& resources_;
  std::vector<DecodedArray> inputs_;
  PlanBuilder builder_;
  DecodedRequest decoded_;
  std::optional<ValueId> previous_;
  absl::flat_hash_set<ValueId> to_widen_;
  // A step has an array of its own that is no constant, which a cached plan could not be given.
  bool steps_hold_data_ = false;
};

}  // namespace

absl::StatusOr<DecodedRequest> DecodeRequest(const v1::RunRequest& request,
                                             const CallerResources& resources, Delivery delivery,
                                             int max_steps, PlanCache* cache) {
  RequestDecoder decoder(request, resources);
  RETURN_IF_ERROR(decoder.ReadArrays(delivery, max_steps));
  ASSIGN_OR_RETURN(DecodedRequest decoded, decoder.PlanFused(cache));
  return WithOutputDevice(std::move(decoded));
}

absl::StatusOr<DecodedRequest> DecodeUnfused(const v1::RunRequest& request,
                                             const CallerResources& resources, int max_steps) {
  RequestDecoder decoder(request, resources);
  RETURN_IF_ERROR(decoder.ReadArrays(Delivery::kStream, max_steps));
  return decoder.PlanUnfused();
}

}  // namespace gpulane::server
