#include "server/rpc/input_queue.h"

#include <algorithm>
#include <utility>

#include "base/quote.h"
#include "base/status_macros.h"

namespace gpulane::server {

InputQueue::InputQueue(const Plan& plan, std::vector<absl::Cord> elements) {
  elements.resize(plan.inputs.size());
  for (size_t i = 0; i < elements.size(); ++i) {
    const Plan::Port& port = plan.inputs[i];
    const ArraySpec& spec = plan.SpecOf(port);
    const int64_t present = std::ssize(elements[i]);
    buffered_ += present;
    inputs_.push_back({port.name, spec, spec.bytes() - present, std::move(elements[i])});
  }
}

absl::Status InputQueue::Append(std::string_view name, const absl::Cord& bytes) {
  const int64_t size = std::ssize(bytes);
  if (size == 0) return absl::OkStatus();
  const auto input = std::ranges::find_if(inputs_, [&](const Input& each) {
    return name.empty() ? each.missing > 0 : each.name == name;
  });
  if (input == inputs_.end()) {
    if (name.empty()) return InvalidArgument("a chunk came after every input was complete");
    return InvalidArgument("chunk.name is ", Quote(name), " but no such input awaits chunks");
  }
  if (size > input->missing) {
    return InvalidArgument("chunks bring ", size - input->missing, " bytes more than input ",
                           Quote(input->name), ", ", input->spec.ToString(), ", holds");
  }
  input->bytes.Append(bytes);
  input->missing -= size;
  buffered_ += size;
  return absl::OkStatus();
}

absl::Status InputQueue::CheckComplete() const {
  for (const Input& input : inputs_) {
    if (input.missing == 0) continue;
    return InvalidArgument("the stream ended with ", input.missing, " of the ", input.spec.bytes(),
                           " bytes of input ", Quote(input.name), " missing");
  }
  return absl::OkStatus();
}

std::optional<Piece> InputQueue::Take(int64_t max_bytes) {
  // Later inputs first: a step can start on part of its data only once it has all of its mask.
  for (int port = static_cast<int>(inputs_.size()) - 1; port >= 0; --port) {
    absl::Cord& bytes = inputs_[port].bytes;
    if (bytes.empty()) continue;
    Piece piece{port, bytes.Subcord(0, max_bytes)};
    bytes.RemovePrefix(piece.bytes.size());
    buffered_ -= std::ssize(piece.bytes);
    return piece;
  }
  return std::nullopt;
}

int64_t InputQueue::missing_bytes() const {
  int64_t missing = 0;
  for (const Input& input : inputs_) missing += input.missing;
  return missing;
}

}  // namespace gpulane::server
