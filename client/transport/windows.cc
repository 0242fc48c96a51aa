#include "client/transport/windows.h"

#include <algorithm>
#include <cstring>

#include "base/byte_size.h"
#include "base/status_macros.h"

namespace gpulane::client {
namespace {

// A window has this many pieces under way, unless they would then not repay their messages.
constexpr int64_t kPieces = 4;
constexpr int64_t kMinPieceBytes = kMiB;
// A shorter copy does not repay waking a thread.
constexpr int64_t kBytesForAThread = 512 * kKiB;

}  // namespace

Windows::Windows(std::span<char> inward, std::span<char> outward, OutputCollector& collector,
                 ThreadPool& copiers, Progress* progress)
    : input_{inward, true, ByteCounter::Sent(progress), std::ssize(inward)},
      output_{outward, false, ByteCounter::Received(progress)},
      collector_(collector),
      copiers_(copiers) {
  input_.counter.Restart();
  output_.counter.Restart();
}

void Windows::Ring::Add(std::span<char> array) {
  total += std::ssize(array);
  counter.Expect(std::ssize(array));
  if (!array.empty()) arrays.push_back(array);
}

void Windows::Ring::CopyPiece(ThreadPool& copiers) {
  const std::span<char> shared = window.subspan(done % window.size());
  std::span<char>& own = arrays.front();
  const int64_t bytes = std::min({std::max(std::ssize(window) / kPieces, kMinPieceBytes),
                                  allowed - done, std::ssize(shared), std::ssize(own)});
  char* const to = inward ? shared.data() : own.data();
  const char* const from = inward ? own.data() : shared.data();
  copiers.ParallelFor(bytes, kBytesForAThread, [&](int64_t begin, int64_t end) {
    std::memcpy(to + begin, from + begin, end - begin);
  });
  done += bytes;
  counter.Add(bytes);
  own = own.subspan(bytes);
  if (own.empty()) arrays.pop_front();
}

absl::StatusOr<v1::ExchangeResponse> Windows::Pump(LocalConnection& connection,
                                                   const WaitLimit& limit) {
  while (true) {
    std::optional<v1::ExchangeResponse> message;
    if (input_.CanCopy() || output_.CanCopy()) {
      ASSIGN_OR_RETURN(message, connection.Poll());
    } else {
      ASSIGN_OR_RETURN(message, connection.Receive(limit));
    }
    if (message && message->has_progress()) {
      RETURN_IF_ERROR(Take(message->progress()));
    } else if (message) {
      RETURN_IF_ERROR(Expect(message->run().outputs()));
      output_.allowed = message->has_run() ? output_.total : 0;
      while (output_.CanCopy()) output_.CopyPiece(copiers_);
      return *std::move(message);
    } else {
      RETURN_IF_ERROR(limit.Check());
      // The input first, as long as it has room, so that the device never runs dry.
      (input_.CanCopy() ? input_ : output_).CopyPiece(copiers_);
      v1::ExchangeRequest told;
      told.mutable_progress()->set_input_bytes(input_.done);
      told.mutable_progress()->set_output_bytes(output_.done);
      RETURN_IF_ERROR(connection.Send(std::move(told), limit));
    }
  }
}

absl::Status Windows::Take(const v1::WindowProgress& progress) {
  RETURN_IF_ERROR(Expect(progress.outputs()));
  if (progress.input_bytes() > input_.done || progress.output_bytes() > output_.total)
    return Malformed();
  input_.allowed = progress.input_bytes() + std::ssize(input_.window);
  output_.allowed = progress.output_bytes();
  return absl::OkStatus();
}

absl::Status Windows::Expect(const google::protobuf::RepeatedPtrField<v1::NamedArray>& outputs) {
  for (const v1::NamedArray& output : outputs) {
    ASSIGN_OR_RETURN(const std::span<char> memory, collector_.Expect(output));
    output_.Add(memory);
  }
  return absl::OkStatus();
}

}  // namespace gpulane::client
