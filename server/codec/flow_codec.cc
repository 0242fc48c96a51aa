#include "server/codec/flow_codec.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/status_macros.h"
#include "server/codec/array_codec.h"
#include "server/codec/request_codec.h"

namespace gpulane::server {
namespace {

bool IsEndless(const v1::Array& array) {
  return !array.shape().empty() && array.shape(0) == kUnknownRows && array.data().empty() &&
         !HasPlainNumbers(array) && array.handle().empty() && !array.has_region();
}

// The least that an input of unknown length is checked with.
constexpr int64_t kFewRows = 12345;

// A length that is longer than any mask that a flow of these inputs can hold, and odd, so that it
// matches no other length by chance.
int64_t RowsToAssume(const v1::RunRequest& header) {
  int64_t widest = 1;
  for (const v1::NamedArray& input : header.inputs()) {
    if (!IsEndless(input.array())) continue;
    auto shape = input.array().shape();
    shape[0] = 1;
    const absl::StatusOr<ArraySpec> row = DecodeSpec(input.array().dtype(), shape);
    if (row.ok()) widest = std::max(widest, row->bytes());
  }
  return (kGiB / widest + kFewRows) | 1;
}

// Takes the digits, or else the other characters, off the front of `text`.
std::string_view TakeRun(std::string_view& text) {
  const bool digits = !text.empty() && absl::ascii_isdigit(text[0]);
  const auto* end = std::ranges::find(text, !digits, absl::ascii_isdigit);
  const std::string_view run(text.begin(), end);
  text.remove_prefix(run.size());
  return run;
}

// The numbers in which the messages of two trials differ come from the assumed rows.
std::string WithoutAssumedLengths(std::string_view message, std::string_view other) {
  std::string result;
  while (!message.empty()) {
    const std::string_view run = TakeRun(message);
    const bool assumed = run != TakeRun(other) && absl::ascii_isdigit(run[0]);
    result += assumed ? absl::StrCat(kUnknownRows) : run;
  }
  return result;
}

}  // namespace

bool HasEndlessInput(const v1::RunRequest& request) {
  return std::ranges::any_of(request.inputs(), IsEndless, &v1::NamedArray::array);
}

absl::StatusOr<FlowModel> DecodeFlow(const v1::RunRequest& header, const CallerResources& resources,
                                     int max_steps, std::span<const int64_t> lengths) {
  if (header.options().has_store() || header.options().has_output_region())
    return InvalidArgument(
        "a flow's outputs come in chunks, so it takes no options.store or output_region");
  if (header.steps().empty()) return InvalidArgument("steps has 0 entries, but a flow needs one");
  const bool endless = HasEndlessInput(header);
  const auto decode = [&](int64_t rows) -> absl::StatusOr<FlowModel> {
    v1::RunRequest request = header;
    for (v1::NamedArray& input : *request.mutable_inputs()) {
      if (IsEndless(input.array())) input.mutable_array()->set_shape(0, rows);
    }
    ASSIGN_OR_RETURN(DecodedRequest decoded, DecodeUnfused(request, resources, max_steps));
    return FlowModel::Of(std::move(decoded.plan), std::move(decoded.elements), !endless, lengths);
  };
  const int64_t rows = RowsToAssume(header);
  absl::StatusOr<FlowModel> model = decode(rows);
  if (model.ok() || !endless) return model;
  // Steps may widen the rows until that many are too large an array. A flow then holds only a few.
  if (auto wide = decode(kFewRows); wide.ok() && wide->row_bytes > kGiB / kFewRows) return wide;
  const absl::Status other = decode(rows + 2).status();
  if (other.ok()) return model;
  return Reworded(model.status(), WithoutAssumedLengths(model.status().message(), other.message()));
}

}  // namespace gpulane::server
