#include "server/regions/region_server.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <future>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/reason.h"
#include "base/status_macros.h"
#include "base/token.h"
#include "server/limits/advice.h"
#include "server/regions/region.h"

namespace gpulane::server {
namespace {

constexpr std::chrono::seconds kTicketLife{10};
// For each owner.
constexpr int64_t kMaxTickets = 4096;
// Connections beyond those of the regions, which have yet to show a ticket.
constexpr int64_t kMaxUnverified = 256;
constexpr int kTicketWaitMs = 500;
constexpr int kForever = -1;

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

void SendError(int connection, std::string_view text) {
  send(connection, text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

}  // namespace

RegionServer::RegionServer(Runtime& runtime, Limits limits)
    : runtime_(runtime),
      socket_("gpulane-" + NewToken()),
      max_connections_(limits.regions + kMaxUnverified),
      bytes_(limits.bytes, runtime.options().queue.caller_share),
      count_(limits.regions, runtime.options().queue.caller_share) {}

absl::StatusOr<std::unique_ptr<RegionServer>> RegionServer::Start(Runtime& runtime, Limits limits) {
  std::unique_ptr<RegionServer> server(new RegionServer(runtime, limits));
  if (limits.bytes == 0) return server;
  server->stopping_ = Descriptor(eventfd(0, EFD_CLOEXEC));
  server->listener_ = Descriptor(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const AbstractAddress address(server->socket_);
  if (!server->stopping_ || bind(server->listener_.get(), address.get(), address.size()) != 0 ||
      listen(server->listener_.get(), SOMAXCONN) != 0) {
    return absl::ErrnoToStatus(errno,
                               "no socket for shared regions (--region-memory 0 needs none)");
  }
  server->acceptor_ = std::jthread([raw = server.get()] { raw->Accept(); });
  return server;
}

RegionServer::~RegionServer() {
  if (stopping_) eventfd_write(stopping_.get(), 1);
}

int64_t RegionServer::bytes_in_use() const {
  const MutexLock lock(mutex_);
  return bytes_.held();
}

int64_t RegionServer::count() const {
  const MutexLock lock(mutex_);
  return count_.held();
}

absl::StatusOr<RegionServer::Offer> RegionServer::Open(std::string_view owner, int64_t bytes) {
  if (bytes < 1) return InvalidArgument("bytes is ", bytes, " but must be 1 or more");
  const MutexLock lock(mutex_);
  RETURN_IF_ERROR(CheckRoom(owner, bytes));
  const Clock::time_point now = Clock::now();
  absl::erase_if(tickets_, [&](const auto& ticket) { return ticket.second.deadline < now; });
  if (std::ranges::count_if(tickets_, [&](const auto& ticket) {
        return ticket.second.owner == owner;
      }) >= kMaxTickets)
    return Unavailable(kQueueFull, "too many tickets are unused; try again");
  Offer offer{NewToken(), NewToken()};
  tickets_[offer.ticket] = {std::string(owner), offer.region, bytes, now + kTicketLife};
  return offer;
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

absl::Status RegionServer::CheckRoom(std::string_view owner, int64_t bytes) const {
  if (!bytes_.HasRoom(bytes) || !bytes_.WithinShare(owner, bytes)) {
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

bool RegionServer::Await(int descriptor, int timeout_ms) const {
  std::array<pollfd, 2> waits = {{{descriptor, POLLIN}, {stopping_.get(), POLLIN}}};
  while (poll(waits.data(), waits.size(), timeout_ms) < 0 && errno == EINTR) continue;
  return waits[0].revents != 0 && waits[1].revents == 0;
}

void RegionServer::Accept() {
  while (Await(listener_.get(), kForever)) {
    Descriptor connection(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    connections_.remove_if([](const Connection& entry) { return entry.over.load(); });
    if (!connection) {
      // Out of descriptors, most likely, and the listener stays readable.
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    } else if (std::ssize(connections_) >= max_connections_) {
      SendError(connection.get(), "too many connections have yet to show a ticket; try again");
    } else {
      Connection& entry = connections_.emplace_back();
      entry.thread = std::jthread([this, &entry, connection = std::move(connection)] {
        if (const absl::Status served = Serve(connection.get()); !served.ok()) {
          SendError(connection.get(), WithAdvice(served).message());
        }
        entry.over = true;
      });
    }
  }
}

absl::StatusOr<RegionServer::Ticket> RegionServer::Redeem(const std::string& ticket) {
  const MutexLock lock(mutex_);
  const auto redeemed = tickets_.extract(ticket);
  if (!redeemed || redeemed.mapped().deadline < Clock::now()) {
    return absl::NotFoundError("the ticket is unknown, used or expired");
  }
  const Ticket& kept = redeemed.mapped();
  RETURN_IF_ERROR(CheckRoom(kept.owner, kept.bytes));
  bytes_.Add(kept.owner, kept.bytes);
  count_.Add(kept.owner, 1);
  return kept;
}

absl::Status RegionServer::Serve(int connection) {
  std::string ticket(kTokenLength, '\0');
  for (size_t have = 0; have < ticket.size();) {
    const ssize_t more = Await(connection, kTicketWaitMs)
                             ? recv(connection, &ticket[have], ticket.size() - have, 0)
                             : 0;
    if (more <= 0) return InvalidArgument("no ticket came");
    have += more;
  }
  ASSIGN_OR_RETURN(const Ticket redeemed, Redeem(ticket));
  const absl::Cleanup refund = [&] {
    const MutexLock lock(mutex_);
    bytes_.Add(redeemed.owner, -redeemed.bytes);
    count_.Add(redeemed.owner, -1);
  };
  ASSIGN_OR_RETURN(const std::unique_ptr<Region> region, Region::Create(runtime_, redeemed.bytes));

  // Whoever lets go last only says so. Unpinning is slow, and is left to this thread.
  const auto unused = std::make_shared<std::promise<void>>();
  const std::future<void> released = unused->get_future();
  {
    const MutexLock lock(mutex_);
    regions_[redeemed.region] = {redeemed.owner,
                                 {{region->data(), [unused](char*) { unused->set_value(); }}},
                                 redeemed.bytes};
  }
  absl::Status sent = SendDescriptor(connection, region->descriptor());
  // The caller has nothing more to say, so anything from it is the end.
  const bool closed = !sent.ok() || Await(connection, kForever);
  {
    const MutexLock lock(mutex_);
    regions_.erase(redeemed.region);
  }
  released.wait();
  // If it is the daemon that stops, the caller may still be reading its results.
  if (closed) region->Revoke();
  return sent;
}

}  // namespace gpulane::server
