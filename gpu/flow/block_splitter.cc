#include "gpu/flow/block_splitter.h"

#include <algorithm>
#include <utility>

#include "base/byte_size.h"
#include "base/quote.h"
#include "base/status_macros.h"

namespace gpulane {
namespace {

// How far one input may run ahead of the others.
constexpr int64_t kMaxLead = 64 * kMiB;

// About what it costs to hold a chunk, however small.
constexpr int64_t kChunkOverhead = 256;

}  // namespace

BlockSplitter::BlockSplitter(const FlowModel& model, int64_t max_rows)
    : max_rows_(max_rows), promised_rows_(model.SpecOf(model.streams[0]).shape[0]) {
  for (const Plan::Port& input : model.streams)
    streams_.push_back({input.name, RowBytes(model.plan.SpecOf(input))});
}

absl::Status BlockSplitter::Append(std::string_view name, const absl::Cord& bytes) {
  const auto stream =
      name.empty() ? streams_.begin() : std::ranges::find(streams_, name, &Stream::name);
  if (stream == streams_.end())
    return InvalidArgument("chunk.name is ", Quote(name), " but no such input flows");
  if (stream->received - (rows_ + 1) * stream->row_bytes > kMaxLead) {
    return InvalidArgument("input ", Quote(stream->name), " is over ", FormatBytes(kMaxLead),
                           " ahead of another; let their chunks take turns");
  }
  stream->received += std::ssize(bytes);
  if (promised_rows_ != kUnknownRows && stream->received > promised_rows_ * stream->row_bytes) {
    return InvalidArgument("chunks bring more than the ", promised_rows_, " rows of input ",
                           Quote(stream->name));
  }
  stream->bytes.Append(bytes);

  int64_t rows = stream->received / stream->row_bytes;
  for (const Stream& each : streams_) rows = std::min(rows, each.received / each.row_bytes);
  if (const int64_t more = rows - std::exchange(rows_, rows); more > 0) {
    arrivals_.push_back(more);
    waiting_rows_ += more;
  }
  return absl::OkStatus();
}

absl::Status BlockSplitter::Close() {
  for (const Stream& stream : streams_) {
    if (const int64_t rest = stream.received % stream.row_bytes; rest != 0) {
      return InvalidArgument("input ", Quote(stream.name), " ended ", rest, " bytes into a row of ",
                             stream.row_bytes);
    }
    if (const int64_t rows = stream.received / stream.row_bytes; rows != rows_) {
      return InvalidArgument("input ", Quote(stream.name), " ended after ", rows,
                             " rows, and another after ", rows_);
    }
  }
  if (rows_ < promised_rows_)
    return InvalidArgument("the stream ended after ", rows_, " of its ", promised_rows_, " rows");
  closed_ = true;
  return absl::OkStatus();
}

std::optional<BlockInput> BlockSplitter::Take() {
  if (arrivals_.empty() && !closed_) return std::nullopt;
  BlockInput input{.last = arrivals_.empty()};
  if (!input.last) {
    input.rows = std::min(arrivals_.front(), max_rows_);
    waiting_rows_ -= input.rows;
    arrivals_.front() -= input.rows;
    if (arrivals_.front() == 0) arrivals_.pop_front();
  }
  for (Stream& stream : streams_) {
    input.bytes.push_back(stream.bytes.Subcord(0, input.rows * stream.row_bytes));
    stream.bytes.RemovePrefix(input.bytes.back().size());
  }
  return input;
}

int64_t BlockSplitter::backlog() const {
  int64_t bytes = std::ssize(arrivals_) * kChunkOverhead;
  for (const Stream& stream : streams_) bytes += waiting_rows_ * stream.row_bytes;
  return bytes;
}

}  // namespace gpulane
