#include "server/regions/region_server.h"

#include <sys/socket.h>
#include <array>
#include <cstring>
#include <functional>
#include <future>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/reason.h"
#include "base/status_macros.h"
#include "base/token.h"
#include "gpu/array/host_device.h"
#include "server/regions/region.h"

namespace gpulane::server {
namespace {

absl::Status SendDescriptor(int connection, int descriptor) {
  char zero = 0;
  iovec payload{&zero, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control = {};
  msghdr message{.msg_iov = &payload,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  header->cmsg_len = CMSG_LEN(sizeof(int));
  std::memcpy(CMSG_DATA(header), &descriptor, sizeof(int));
  return sendmsg(connection, &message, MSG_NOSIGNAL) == 1 ? absl::OkStatus()
                                                          : absl::ErrnoToStatus(errno, "sendmsg");
}

}  // namespace

RegionServer::RegionServer(Runtime& runtime, Limits limits)
    : runtime_(runtime),
      bytes_(limits.bytes, runtime.options().queue.caller_share),
      count_(limits.regions, runtime.options().queue.caller_share) {}

int64_t RegionServer::bytes_in_use() const {
  const MutexLock lock(mutex_);
  return bytes_.held();
}

int64_t RegionServer::count() const {
  const MutexLock lock(mutex_);
  return count_.held();
}

void RegionServer::ForEach(
    absl::FunctionRef<void(const std::string& owner, bool on_device, int64_t bytes)> visit) const {
  const MutexLock lock(mutex_);
  for (const auto& [name, region] : regions_)
    visit(region.owner, region.memory.exported, region.bytes);
}

absl::StatusOr<RegionServer::Offer> RegionServer::Open(std::string_view owner, int64_t bytes,
                                                       std::optional<int> device) {
  if (bytes < 1) return InvalidArgument("bytes is ", bytes, " but must be 1 or more");
  Request request{std::string(owner), bytes, device};
  if (device) {
    if (*device < 0 || *device >= runtime_.device_count()) {
      return InvalidArgument("device is ", *device, " but the daemon has devices 0 to ",
                             runtime_.device_count() - 1);
    }
    RETURN_IF_ERROR((ArraySpec{DType::kUint8, {bytes}}.Validate()));
    request.bytes = RoundUp(bytes, ExportedMemory::kGranule);
    RETURN_IF_ERROR(CheckCanExport(runtime_, {request.owner, *device, request.bytes}));
  }
  const MutexLock lock(mutex_);
  RETURN_IF_ERROR(CheckRoom(request));
  const std::string name = NewToken();
  return Offer{name, request.bytes, std::bind_front(&RegionServer::Lend, this, request, name)};
}

absl::StatusOr<ExternalMemory> RegionServer::Find(std::string_view owner, std::string_view region,
                                                  int64_t offset, int64_t length) const {
  const MutexLock lock(mutex_);
  const auto found = regions_.find(region);
  if (found == regions_.end() || found->second.owner != owner) {
    return WithReason(
        kUnknownRegion,
        absl::NotFoundError(
            "no such region: its connection has closed, or it is another caller's or daemon's"));
  }
  const int64_t bytes = found->second.bytes;
  if (offset < 0 || length < 0 || offset > bytes || length > bytes - offset) {
    return InvalidArgument(length, " bytes from offset ", offset,
                           " do not lie within the region's ", bytes);
  }
  return found->second.memory.At(offset);
}

absl::Status RegionServer::CheckRoom(const Request& request) const {
  const std::string& owner = request.owner;
  if (const int64_t bytes = request.host_bytes();
      bytes > 0 && !(bytes_.HasRoom(bytes) && bytes_.WithinShare(owner, bytes))) {
    return bytes_.Refuse(
        Limit::kRegionMemory, bytes,
        Exhausted(kRegionsFull, absl::StrCat("a region of ", FormatBytes(bytes),
                                             " does not fit: ", FormatBytes(bytes_.held()),
                                             " are in use of ", FormatBytes(bytes_.limit()))));
  }
  if (count_.HasRoom(1) && count_.WithinShare(owner, 1)) return absl::OkStatus();
  return count_.Refuse(
      Limit::kRegions, 1,
      Exhausted(kRegionsFull, absl::StrCat("the daemon has at most ", count_.limit(), " regions")));
}

absl::Status RegionServer::Lend(const Request& request, const std::string& name,
                                const LocalSocket::Connection& connection) {
  const std::string& owner = request.owner;
  {
    const MutexLock lock(mutex_);
    RETURN_IF_ERROR(CheckRoom(request));
    bytes_.Add(owner, request.host_bytes());
    count_.Add(owner, 1);
  }
  const absl::Cleanup refund = [&] {
    const MutexLock lock(mutex_);
    bytes_.Add(owner, -request.host_bytes());
    count_.Add(owner, -1);
  };
  const auto gone = [&connection] { return connection.AwaitCaller(0); };
  ASSIGN_OR_RETURN(Region region,
                   request.device
                       ? Region::OnDevice(runtime_, {owner, *request.device, request.bytes}, gone)
                       : Region::OnHost(runtime_, request.bytes));

  // Whoever lets go last only says so. Freeing is slow, and is left to this thread.
  const auto unused = std::make_shared<std::promise<void>>();
  const std::future<void> released = unused->get_future();
  {
    ExternalMemory lent = region.memory();
    lent.address = {lent.address.get(), [unused](char*) { unused->set_value(); }};
    const MutexLock lock(mutex_);
    regions_[name] = {owner, std::move(lent), request.bytes};
  }
  absl::Status sent = SendDescriptor(connection.socket, region.descriptor());
  // The caller has nothing more to say, so anything from it is the end.
  const bool closed = !sent.ok() || connection.AwaitCaller();
  {
    const MutexLock lock(mutex_);
    regions_.erase(name);
  }
  released.wait();
  // If it is the daemon that stops, the caller may still be reading its results.
  if (closed) std::move(region).Revoke();
  return sent;
}

}  // namespace gpulane::server
