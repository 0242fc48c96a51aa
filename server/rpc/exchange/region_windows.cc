#include "server/rpc/exchange/region_windows.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"

namespace gpulane::server {
namespace {

// Results are announced in pieces of this share of the window, so that the caller copies one while
// the device copies the next. A smaller piece than the least would not repay its message.
constexpr int64_t kPiecesInWindow = 8;
constexpr int64_t kLeastPiece = 512 * kKiB;

}  // namespace

absl::Status RegionWindows::Ring::Open(const v1::RegionSpan& span,
                                       const CallerResources& resources) {
  if (span.length() < 1)
    return InvalidArgument("length is ", span.length(), " but must be 1 or more");
  ASSIGN_OR_RETURN(memory, resources.FindOnHost(span));
  length = span.length();
  return absl::OkStatus();
}

std::span<char> RegionWindows::Ring::Take(int64_t end) {
  const int64_t at = taken % length;
  const int64_t bytes = std::min(end - taken, length - at);
  taken += bytes;
  return {memory.address.get() + at, static_cast<size_t>(bytes)};
}

absl::Status RegionWindows::Open(const v1::Windows& spans, const CallerResources& resources) {
  const MutexLock lock(mutex_);
  if (spans.has_input())
    RETURN_IF_ERROR(Within("windows.input", input_.Open(spans.input(), resources)));
  return Within("windows.output", output_.Open(spans.output(), resources));
}

void RegionWindows::Close() {
  const MutexLock lock(mutex_);
  input_.memory = output_.memory = {};
}

absl::Status RegionWindows::ExpectInputs(const DecodedRequest& request) {
  const MutexLock lock(mutex_);
  const Plan& plan = request.plan;
  for (int port = static_cast<int>(plan.inputs.size()) - 1; port >= 0; --port) {
    const int64_t bytes = plan.SpecOf(plan.inputs[port]).bytes();
    if (bytes > 0 && request.elements[port].empty())
      inputs_.push_back({port, input_.total += bytes});
  }
  unannounced_outputs_ = std::ssize(plan.outputs);
  if (input_.total == 0 || input_.length > 0) return absl::OkStatus();
  return InvalidArgument("an input has no elements, and there is no windows.input to bring them");
}

void RegionWindows::Announce(const v1::NamedArray& output, int64_t bytes, bool passes) {
  const MutexLock lock(mutex_);
  --unannounced_outputs_;
  if (!passes) return;
  *unsent_.add_outputs() = output;
  output_.total += bytes;
}

absl::Status RegionWindows::Advance(const v1::WindowProgress& progress) {
  const MutexLock lock(mutex_);
  const auto advance = [&](std::string_view field, Ring& ring, int64_t bytes, int64_t most) {
    mutex_.AssumeHeld();
    if (bytes < ring.by_caller || bytes > most)
      return InvalidArgument(field, " is ", bytes, " but must be ", ring.by_caller, " to ", most);
    stall_timer_.Credit(bytes - std::exchange(ring.by_caller, bytes));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(advance("input_bytes", input_, progress.input_bytes(),
                          std::min(input_.total, input_.copied + input_.length)));
  return advance("output_bytes", output_, progress.output_bytes(), output_.copied);
}

absl::Status RegionWindows::CheckStall(Clock::time_point now) {
  const MutexLock lock(mutex_);
  const bool starved = input_.copied == input_.by_caller && input_.copied < input_.total;
  const bool full =
      output_.copied - output_.by_caller == output_.length && output_.copied < output_.total;
  return stall_timer_.Charge(now, starved || full);
}

std::optional<Windows::Arrival> RegionWindows::NextInput(int64_t max_bytes) {
  const MutexLock lock(mutex_);
  if (input_.taken == input_.by_caller) return std::nullopt;
  const auto [port, end] = inputs_.front();
  const Arrival arrival{port,
                        input_.Take(std::min({end, input_.by_caller, input_.taken + max_bytes}))};
  if (input_.taken == end) inputs_.pop_front();
  return arrival;
}

void RegionWindows::InputCopied(int64_t bytes) {
  const MutexLock lock(mutex_);
  const bool caller_lacks_room = input_.copied + input_.length < input_.total;
  input_.copied += bytes;
  if (caller_lacks_room) SendProgress();
}

std::span<char> RegionWindows::NextRoom(int64_t max_bytes) {
  const MutexLock lock(mutex_);
  const int64_t piece = std::max(output_.length / kPiecesInWindow, kLeastPiece);
  return output_.Take(
      std::min(output_.taken + std::min(max_bytes, piece), output_.by_caller + output_.length));
}

void RegionWindows::OutputCopied(int64_t bytes) {
  const MutexLock lock(mutex_);
  output_.copied += bytes;
  // The answer tells of the last bytes.
  if (output_.copied < output_.total || unannounced_outputs_ > 0) SendProgress();
}

void RegionWindows::SendProgress() {
  v1::WindowProgress progress = std::exchange(unsent_, {});
  progress.set_input_bytes(input_.copied);
  progress.set_output_bytes(output_.copied);
  const MutexUnlock unlock(mutex_);
  send_(std::move(progress));
}

}  // namespace gpulane::server
