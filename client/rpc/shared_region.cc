#include "client/rpc/shared_region.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>

#include "base/status_macros.h"

namespace gpulane::client {
namespace {

absl::StatusOr<Descriptor> ReceiveDescriptor(const LocalSocket& connection, absl::Time deadline) {
  if (!connection.Readable(deadline)) return absl::DeadlineExceededError("no region came in time");
  std::array<char, 512> text;
  iovec payload{text.data(), text.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control = {};
  msghdr message{.msg_iov = &payload,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  const ssize_t length = recvmsg(connection.get(), &message, MSG_CMSG_CLOEXEC);
  const cmsghdr* header = length > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the daemon gave no region: ",
                     std::string_view(text.data(), std::max<ssize_t>(length, 0))));
  }
  int number = -1;
  std::memcpy(&number, CMSG_DATA(header), sizeof number);
  return Descriptor(number);
}

}  // namespace

absl::StatusOr<std::shared_ptr<SharedRegion>> SharedRegion::Fetch(
    const v1::OpenRegionResponse& offer, int64_t bytes, absl::Time deadline,
    LocalSocket::InChild in_child) {
  ASSIGN_OR_RETURN(LocalSocket connection,
                   LocalSocket::Connect(offer.socket(), offer.ticket(), in_child));
  ASSIGN_OR_RETURN(const Descriptor file, ReceiveDescriptor(connection, deadline));
  struct stat facts = {};
  if (fstat(file.get(), &facts) != 0 || facts.st_size != bytes)
    return absl::DataLossError("the region has another size");
  void* data =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file.get(), 0);
  if (data == MAP_FAILED) return absl::ErrnoToStatus(errno, "mapping the region");
  return std::make_shared<SharedRegion>(offer.region(), std::move(connection),
                                        std::span(static_cast<char*>(data), bytes));
}

SharedRegion::~SharedRegion() { munmap(memory_.data(), memory_.size()); }

bool SharedRegion::Alive() const { return !connection_.Readable(absl::InfinitePast()); }

bool SharedRegion::Holds(std::span<const char> bytes) const {
  const std::less_equal<> before;
  return before(memory_.data(), bytes.data()) &&
         before(bytes.data() + bytes.size(), memory_.data() + memory_.size());
}

v1::RegionSpan SharedRegion::SpanOf(std::span<const char> bytes) const {
  v1::RegionSpan span;
  span.set_region(name_);
  span.set_offset(bytes.data() - memory_.data());
  span.set_length(std::ssize(bytes));
  return span;
}

}  // namespace gpulane::client
