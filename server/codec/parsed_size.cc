#include "server/codec/parsed_size.h"

#include "base/byte_size.h"
#include "base/reason.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"

namespace gpulane::server {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

// A little more than protobuf takes for one of our messages, for any other field, and for one of
// many packed integers.
constexpr int64_t kMessageBytes = 256;
constexpr int64_t kFieldBytes = 64;
constexpr int64_t kPackedBytes = 16;

// Takes from `left` until that is negative. None of our messages can hold one of its own kind, so
// the depth is bounded.
bool Walk(CodedInputStream& input, const Descriptor& type, int64_t& left) {
  while (const uint32_t tag = input.ReadTag()) {
    left -= kFieldBytes;
    if (left < 0) return false;
    const WireFormatLite::WireType wire = WireFormatLite::GetTagWireType(tag);
    if (wire != WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
      if (wire == WireFormatLite::WIRETYPE_START_GROUP || !WireFormatLite::SkipField(&input, tag))
        return false;
      continue;
    }
    int length = 0;
    if (!input.ReadVarintSizeAsInt(&length)) return false;
    const FieldDescriptor* field = type.FindFieldByNumber(WireFormatLite::GetTagFieldNumber(tag));
    if (field != nullptr && field->message_type() != nullptr) {
      left -= kMessageBytes;
      const CodedInputStream::Limit outer = input.PushLimit(length);
      if (!Walk(input, *field->message_type(), left)) return false;
      input.PopLimit(outer);
      continue;
    }
    if (field != nullptr && field->is_packable() && field->type() != FieldDescriptor::TYPE_DOUBLE)
      left -= kPackedBytes * length;
    if (!input.Skip(length)) return false;
  }
  return left >= 0 && input.ConsumedEntireMessage();
}

}  // namespace

absl::Status CheckParsedSize(google::protobuf::io::ZeroCopyInputStream& wire,
                             const Descriptor& type, int64_t allowance) {
  CodedInputStream input(&wire);
  int64_t left = allowance;
  if (Walk(input, type, left)) return absl::OkStatus();
  if (left >= 0) return absl::InvalidArgumentError(absl::StrCat("the message is no ", type.name()));
  return Exhausted(kMessageTooLarge,
                   absl::StrCat("the message has so many fields that they would take over ",
                                FormatBytes(allowance), "; send elements as bytes, in `data`"));
}

}  // namespace gpulane::server
