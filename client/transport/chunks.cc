#include "client/transport/chunks.h"

#include "base/byte_size.h"
#include "base/cord.h"
#include "base/reason.h"

namespace gpulane::client {

absl::Cord ToCord(const Array& array) {
  return absl::MakeCordFromExternal({array.bytes().data(), array.bytes().size()}, [array] {});
}

v1::RunStreamRequest ChunkOf(const std::string& name, const absl::Cord& bytes) {
  v1::RunStreamRequest message;
  message.mutable_chunk()->set_name(name);
  message.mutable_chunk()->set_data(bytes);
  return message;
}

bool WriteInChunks(Stream& stream, const std::string& name, const Array& array,
                   ByteCounter counter) {
  const absl::Cord bytes = ToCord(array);
  for (size_t offset = 0; offset < bytes.size(); offset += kChunkBytes) {
    const absl::Cord chunk = bytes.Subcord(offset, kChunkBytes);
    if (!stream.Write(ChunkOf(name, chunk))) return false;
    counter.Add(std::ssize(chunk));
  }
  return true;
}

absl::Status CheckFitsMessage(const v1::RunRequest& request) {
  const auto bytes = static_cast<int64_t>(request.ByteSizeLong());
  if (bytes < 2 * kGiB) return absl::OkStatus();
  return Exhausted(kMessageTooLarge,
                   absl::StrCat("the request takes ", FormatBytes(bytes),
                                " but one message holds under 2 GiB; use the stream transport"));
}

absl::Status Fill(std::span<char>& unfilled, const absl::Cord& bytes) {
  if (bytes.size() > unfilled.size()) return Malformed();
  CopyCord(bytes, unfilled.data());
  unfilled = unfilled.subspan(bytes.size());
  return absl::OkStatus();
}

}  // namespace gpulane::client
