#include "client/cli/files/raw_source.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/byte_size.h"
#include "base/status_macros.h"

namespace gpulane::cli {
namespace {

// A pipe's writer may be slow, and should not have to wait long for results.
constexpr int64_t kPipeFrames = 4096;
constexpr int64_t kFileBytes = 2 * kMiB;
constexpr int64_t kMaxBlockBytes = 64 * kMiB;

}  // namespace

absl::StatusOr<RawSource> RawSource::Open(const std::string& path, const client::RawFormat& format,
                                          std::optional<int> block_frames) {
  RawSource source(format);
  source.file_ = Descriptor(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                        : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (source.file_) source.interruption_ = Descriptor(eventfd(0, EFD_CLOEXEC));
  if (source.interruption_) source.end_ = Descriptor(eventfd(0, EFD_CLOEXEC));
  struct stat facts = {};
  if (!source.end_ || fstat(source.file_.get(), &facts) != 0)
    return InvalidArgument(std::strerror(errno));
  source.live_ = !S_ISREG(facts.st_mode);
  const int64_t in_a_file = std::max<int64_t>(kFileBytes / format.frame_bytes(), 1);
  source.block_frames_ =
      block_frames.value_or(source.live_ ? std::min(kPipeFrames, in_a_file) : in_a_file);
  if (source.block_frames_ * format.frame_bytes() > kMaxBlockBytes)
    return InvalidArgument("a block may have up to ", FormatBytes(kMaxBlockBytes),
                           "; lower --block");
  return source;
}

absl::StatusOr<client::Array> RawSource::Next() {
  // The frames before a broken one have gone out first.
  if (ended_) RETURN_IF_ERROR(Ending());
  ASSIGN_OR_RETURN(const auto block, client::Array::Allocate(
                                         v1::DTYPE_UINT8, {block_frames_ * format_.frame_bytes()}));
  std::span<char> unfilled = block.bytes();
  while (!ended_ && !unfilled.empty()) {
    std::array<pollfd, 3> watched = {
        {{file_.get(), POLLIN}, {interruption_.get(), POLLIN}, {end_.get(), POLLIN}}};
    if (poll(watched.data(), watched.size(), -1) < 0) continue;
    if (watched[1].revents != 0) return absl::AbortedError("interrupted");
    ended_ = signalled_ = watched[2].revents != 0;
    if (ended_) break;
    const ssize_t count = read(file_.get(), unfilled.data(), unfilled.size());
    if (count < 0 && errno != EINTR && errno != EAGAIN)
      return InvalidArgument(std::strerror(errno));
    ended_ = count == 0;
    unfilled = unfilled.subspan(std::max<ssize_t>(count, 0));
  }
  const int64_t bytes = unfilled.data() - block.bytes().data();
  bytes_read_ += bytes;
  if (bytes < format_.frame_bytes()) RETURN_IF_ERROR(Ending());
  return format_.type.Decode({std::make_shared<client::Array>(block), block.bytes().data()},
                             format_.ShapeOf(bytes / format_.frame_bytes()));
}

absl::Status RawSource::Ending() const {
  return signalled_ ? absl::CancelledError("interrupted") : format_.CheckSize(bytes_read_);
}

void RawSource::Interrupt() const { eventfd_write(interruption_.get(), 1); }

void RawSource::End() const { eventfd_write(end_.get(), 1); }

}  // namespace gpulane::cli
