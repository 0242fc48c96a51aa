#include "server/rpc/output_router.h"

#include <algorithm>
#include <utility>

#include "base/token.h"
#include "gpu/array/host_device.h"
#include "server/codec/array_codec.h"

namespace gpulane::server {
namespace {

constexpr int64_t kSpanAlignment = 64;

}  // namespace

OutputRouter::OutputRouter(const CallerResources& resources, DecodedRequest& request)
    : resources_(&resources),
      expiry_(request.expiry),
      span_(request.output_span),
      place_(std::move(request.output_place)) {
  for (const Plan::Port& output : request.plan.outputs) {
    outputs_.push_back({output.name, request.plan.values[output.value].kept});
  }
}

char* OutputRouter::Route(int port, const ArraySpec& spec, v1::NamedArray& output) {
  Output& routed = outputs_[port];
  output.set_name(routed.name);
  v1::Array& array = *output.mutable_array();
  EncodeSpec(routed.spec = spec, array);
  if (routed.kept) array.set_handle(routed.handle = NewToken());
  if (routed.kept || place_.address == nullptr || spec.bytes() > span_.length()) return nullptr;

  *array.mutable_region() = span_;
  array.mutable_region()->set_length(spec.bytes());
  char* address = place_.address.get();
  const int64_t taken = std::min(RoundUp(spec.bytes(), kSpanAlignment), span_.length());
  place_ = place_.At(taken);
  span_.set_offset(span_.offset() + taken);
  span_.set_length(span_.length() - taken);
  return address;
}

absl::Status OutputRouter::Commit(const absl::StatusOr<Report>& report) {
  place_ = {};
  if (!report.ok() || report->kept.empty()) return report.status();
  std::vector<ArrayStore::Entry> entries;
  for (const Output& output : outputs_) {
    if (!output.kept) continue;
    const ExternalMemory& memory = report->kept[entries.size()];
    entries.push_back({output.handle,
                       std::make_shared<StoredArray>(output.spec, memory, /*filled=*/true),
                       expiry_});
  }
  return resources_->Add(entries);
}

}  // namespace gpulane::server
