// The input's first byte is the size of the pieces in which the rest arrives on a local exchange.
// Whatever that is, the messages found in it must be those that its lengths say.
#include "base/frames.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "gpulane/v1/service.pb.h"
#include "server/codec/parsed_size.h"
#include "server/codec/unknown_fields.h"
#include "tests/fuzz/target.h"

namespace gpulane {
namespace {

constexpr int64_t kMaxBytes = 300;

struct Found {
  std::vector<std::string> messages;
  bool refused = false;
  bool has_part = false;

  bool operator==(const Found&) const = default;
};

Found ByDefinition(std::string_view bytes) {
  Found found;
  while (bytes.size() >= 4) {
    uint64_t length = 0;
    for (int i = 0; i < 4; ++i) length |= uint64_t{static_cast<uint8_t>(bytes[i])} << 8 * i;
    found.refused = length > kMaxBytes;
    if (found.refused || bytes.size() - 4 < length) break;
    found.messages.emplace_back(bytes.substr(4, length));
    bytes.remove_prefix(4 + length);
  }
  found.has_part = !bytes.empty();
  return found;
}

Found InPieces(std::string_view bytes, size_t piece) {
  FrameReader reader(kMaxBytes);
  Found found;
  while (!bytes.empty() && !found.refused) {
    const std::span<char> room = reader.Room();
    const size_t size = bytes.copy(room.data(), std::min(room.size(), piece));
    CHECK_GT(size, 0);
    bytes.remove_prefix(size);
    reader.Received(size);
    while (true) {
      const absl::StatusOr<std::optional<std::string_view>> next = reader.Next();
      found.refused = !next.ok();
      const std::optional<std::string_view> message = next.value_or(std::nullopt);
      if (!message) break;
      found.messages.emplace_back(*message);
    }
  }
  found.has_part = reader.has_part();
  return found;
}

// As far as the daemon takes a message before it plans.
void Parse(const std::string& bytes) {
  v1::ExchangeRequest request;
  google::protobuf::io::ArrayInputStream wire(bytes.data(), static_cast<int>(bytes.size()));
  if (!server::CheckParsedSize(wire, *request.GetDescriptor(), server::kParsingAllowance).ok() ||
      !request.ParseFromString(bytes) || !server::CheckFieldsKnown(request).ok())
    return;
  const std::string again = Framed(request);
  CHECK_EQ(again.substr(sizeof(FrameLength)), request.SerializeAsString());
}

}  // namespace
}  // namespace gpulane

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  const std::string_view bytes(reinterpret_cast<const char*>(data) + 1, size - 1);
  const gpulane::Found found = gpulane::InPieces(bytes, data[0] + 1);
  CHECK(found == gpulane::ByDefinition(bytes));
  std::ranges::for_each(found.messages, gpulane::Parse);
  return 0;
}
