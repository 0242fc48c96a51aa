// The framing of a local exchange: each message follows its length, as 4 bytes, little-endian.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/byte_size.h"
#include "base/reason.h"

namespace gpulane {

inline constexpr int64_t kMaxLocalRequestBytes = 2 * kMiB;

static_assert(std::endian::native == std::endian::little);
using FrameLength = uint32_t;

// `message` is protobuf's, of less than 2 GiB.
template <typename Message>
std::string Framed(const Message& message) {
  const auto length = static_cast<FrameLength>(message.ByteSizeLong());
  std::string frame(sizeof length + length, '\0');
  std::memcpy(frame.data(), &length, sizeof length);
  message.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(&frame[sizeof length]));
  return frame;
}

// Finds the messages in bytes that arrive in any pieces. Its memory follows the bytes that have
// come, and not the length that they claim. Not thread-safe.
class FrameReader {
 public:
  explicit FrameReader(int64_t max_bytes) : max_bytes_(max_bytes) {}

  // Where the next bytes go, of which there is room for some. It ends the life of earlier messages.
  std::span<char> Room() {
    if (begin_ > 0) std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
    if (end_ == 0 && buffer_.size() != kUsualBytes) buffer_ = std::vector<char>(kUsualBytes);
    // A full buffer that can hold any frame has given one, or an error.
    if (end_ == buffer_.size())
      buffer_.resize(std::min(2 * end_, sizeof(FrameLength) + max_bytes_));
    return std::span(buffer_).subspan(end_);
  }
  void Received(size_t bytes) { end_ += bytes; }

  // The next message, if all of it has come.
  absl::StatusOr<std::optional<std::string_view>> Next() {
    FrameLength length = 0;
    if (end_ - begin_ < sizeof length) return std::nullopt;
    std::memcpy(&length, &buffer_[begin_], sizeof length);
    if (length > max_bytes_) {
      return Exhausted(kMessageTooLarge,
                       absl::StrCat("a frame takes ", FormatBytes(length), ", but one may take ",
                                    FormatBytes(max_bytes_)));
    }
    if (end_ - begin_ - sizeof length < length) return std::nullopt;
    begin_ += sizeof length + length;
    return std::string_view(buffer_.data() + begin_ - length, length);
  }

  // Whether bytes have come that Next() has not given.
  bool has_part() const { return begin_ < end_; }

 private:
  static constexpr size_t kUsualBytes = 64 * kKiB;

  const int64_t max_bytes_;
  std::vector<char> buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
};

}  // namespace gpulane
