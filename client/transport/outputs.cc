#include "client/transport/outputs.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/status_macros.h"

namespace gpulane::client {

absl::StatusOr<Array> OutputSpace::Take(Dtype dtype, Shape shape) {
  ASSIGN_OR_RETURN(const int64_t bytes, BytesFor(dtype, shape));
  void* start = into_.bytes().data() + taken_;
  size_t left = into_.bytes().size() - taken_;
  if (bytes == 0 || std::align(SizeOf(dtype), bytes, start, left) == nullptr)
    return Array::Allocate(dtype, std::move(shape));
  const int64_t offset = static_cast<char*>(start) - into_.bytes().data();
  taken_ = offset + bytes;
  return At(offset, dtype, std::move(shape));
}

absl::StatusOr<Array> OutputSpace::At(int64_t offset, Dtype dtype, Shape shape) const {
  ASSIGN_OR_RETURN(const int64_t bytes, BytesFor(dtype, shape));
  if (offset < 0 || bytes > std::ssize(into_.bytes()) - offset) return Malformed();
  return into_.At(offset, dtype, std::move(shape));
}

absl::StatusOr<Array> OutputCollector::PlaceFor(const v1::Array& sent) {
  Shape shape(sent.shape().begin(), sent.shape().end());
  if (!BytesFor(sent.dtype(), shape).ok()) return Malformed();
  if (!sent.handle().empty()) return Array::Wrap(sent.dtype(), std::move(shape), nullptr);
  const bool daemon_places = !span_.region().empty();
  if (!sent.has_region()) {
    return daemon_places ? Array::Allocate(sent.dtype(), std::move(shape))
                         : space_.Take(sent.dtype(), std::move(shape));
  }
  if (!staging_.empty()) {
    ASSIGN_OR_RETURN(Array array, space_.Take(sent.dtype(), std::move(shape)));
    const int64_t offset = sent.region().offset();
    if (offset < staging_offset_ ||
        offset - staging_offset_ > std::ssize(staging_) - std::ssize(array.bytes()))
      return Malformed();
    std::copy_n(staging_.data() + (offset - staging_offset_), array.bytes().size(),
                array.bytes().data());
    return array;
  }
  if (!daemon_places || sent.region().offset() < span_.offset()) return Malformed();
  return space_.At(sent.region().offset() - span_.offset(), sent.dtype(), std::move(shape));
}

void OutputCollector::CopyFrom(const v1::RegionSpan& span, std::span<const char> memory) {
  staging_offset_ = span.offset();
  staging_ = memory;
}

absl::StatusOr<std::span<char>> OutputCollector::Expect(const v1::NamedArray& output) {
  const v1::Array& sent = output.array();
  if (!sent.handle().empty() || sent.has_region() || expected_.contains(output.name()))
    return std::span<char>();
  ASSIGN_OR_RETURN(const Array array, PlaceFor(sent));
  return (expected_[output.name()] = array).bytes();
}

absl::StatusOr<int64_t> OutputCollector::Begin(const v1::NamedArray& output) {
  if (auto passed = expected_.extract(output.name())) {
    unfilled_.emplace_back();
    outputs_.push_back({output.name(), std::move(passed.mapped())});
    return 0;
  }
  const v1::Array& sent = output.array();
  ASSIGN_OR_RETURN(Array array, PlaceFor(sent));
  unfilled_.push_back(sent.handle().empty() && !sent.has_region() ? array.bytes()
                                                                  : std::span<char>());
  outputs_.push_back({output.name(), std::move(array), sent.handle()});
  RETURN_IF_ERROR(Fill(unfilled_.back(), sent.data()));
  return std::ssize(unfilled_.back());
}

absl::Status OutputCollector::Append(std::string_view name, const absl::Cord& bytes) {
  const auto output = std::ranges::find(outputs_, name, &NamedArray::name);
  return output == outputs_.end() ? Malformed() : Fill(unfilled_[output - outputs_.begin()], bytes);
}

absl::StatusOr<std::vector<NamedArray>> OutputCollector::Finish() && {
  if (outputs_.empty() || !std::ranges::all_of(unfilled_, &std::span<char>::empty))
    return Malformed();
  return std::move(outputs_);
}

}  // namespace gpulane::client
