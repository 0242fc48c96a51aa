// Where a call's outputs go.
#pragma once

#include <map>

#include "client/transport/chunks.h"

namespace gpulane::client {

// Gives out the caller's `into` from its start, and new memory for what does not fit.
class OutputSpace {
 public:
  explicit OutputSpace(const std::optional<Array>& into) : into_(into.value_or(Array())) {}

  absl::StatusOr<Array> Take(Dtype dtype, Shape shape);

  // An array that the daemon has put at `offset` of `into`.
  absl::StatusOr<Array> At(int64_t offset, Dtype dtype, Shape shape) const;

 private:
  Array into_;
  int64_t taken_ = 0;
};

// Builds a Reply's outputs from what the daemon sends, and trusts none of it.
class OutputCollector {
 public:
  // If `options` name an output region, that is `into`.
  OutputCollector(const std::optional<Array>& into, const v1::Options& options)
      : space_(into), span_(options.output_region()) {}

  // The daemon may put outputs in `span`, which is `memory` here. They are copied out of that.
  void CopyFrom(const v1::RegionSpan& span, std::span<const char> memory);

  // The memory of a new output that passes through a window, or else none. Begin() follows later.
  absl::StatusOr<std::span<char>> Expect(const v1::NamedArray& output);

  // Starts an output, with the elements that it has.
  // Gives how many of its bytes are still to come.
  absl::StatusOr<int64_t> Begin(const v1::NamedArray& output);
  absl::Status Append(std::string_view name, const absl::Cord& bytes);
  absl::StatusOr<std::vector<NamedArray>> Finish() &&;

 private:
  absl::StatusOr<Array> PlaceFor(const v1::Array& sent);

  OutputSpace space_;
  v1::RegionSpan span_;
  int64_t staging_offset_ = 0;
  std::span<const char> staging_;
  std::map<std::string, Array> expected_;
  std::vector<NamedArray> outputs_;
  std::vector<std::span<char>> unfilled_;
};

}  // namespace gpulane::client
