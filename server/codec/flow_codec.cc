#include "server/codec/flow_codec.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_replace.h"
#include "base/status_macros.h"
#include "server/codec/array_codec.h"
#include "server/codec/request_codec.h"

namespace gpulane::server {
namespace {

bool IsEndless(const v1::Array& array) {
  return !array.shape().empty() && array.shape(0) == kUnknownRows && array.data().empty() &&
         !HasPlainNumbers(array) && array.handle().empty() && !array.has_region();
}

// Gives the inputs of unknown length one to be checked with, if there are any. It is longer than
// any mask that a flow can hold, and odd, so that it matches no other length by chance.
std::optional<int64_t> AssumeRows(v1::RunRequest& header) {
  std::vector<v1::Array*> endless;
  int64_t widest = 1;
  for (v1::NamedArray& input : *header.mutable_inputs()) {
    if (!IsEndless(input.array())) continue;
    v1::Array& array = *endless.emplace_back(input.mutable_array());
    array.set_shape(0, 1);
    const absl::StatusOr<ArraySpec> row = DecodeSpec(array.dtype(), array.shape());
    if (row.ok()) widest = std::max(widest, row->bytes());
  }
  const int64_t rows = (kGiB / widest + 12345) | 1;
  for (v1::Array* array : endless) array->set_shape(0, rows);
  return endless.empty() ? std::nullopt : std::optional(rows);
}

}  // namespace

bool HasEndlessInput(const v1::RunRequest& request) {
  return std::ranges::any_of(request.inputs(), IsEndless, &v1::NamedArray::array);
}

absl::StatusOr<FlowModel> DecodeFlow(const v1::RunRequest& header, const CallerResources& resources,
                                     int max_steps) {
  if (header.options().has_store() || header.options().has_output_region())
    return InvalidArgument(
        "a flow's outputs come in chunks, so it takes no options.store or output_region");
  v1::RunRequest request = header;
  const std::optional<int64_t> assumed = AssumeRows(request);
  absl::StatusOr<DecodedRequest> decoded = DecodeUnfused(request, resources, max_steps);
  if (decoded.ok())
    return FlowModel::Of(std::move(decoded->plan), std::move(decoded->elements), !assumed);
  if (!assumed) return decoded.status();
  return Reworded(decoded.status(),
                  absl::StrReplaceAll(decoded.status().message(),
                                      {{absl::StrCat(*assumed), absl::StrCat(kUnknownRows)}}));
}

}  // namespace gpulane::server
