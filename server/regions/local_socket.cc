#include "server/regions/local_socket.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/abstract_address.h"
#include "base/reason.h"
#include "base/status_macros.h"
#include "base/token.h"
#include "base/try_thread.h"
#include "server/limits/advice.h"

namespace gpulane::server {
namespace {

constexpr std::chrono::seconds kTicketLife{10};
// For each owner.
constexpr int64_t kMaxTickets = 4096;
constexpr int kMaxUnverified = 512;
constexpr int kTicketWaitMs = 500;

void SendError(int socket, std::string_view text) {
  send(socket, text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

}  // namespace

bool LocalSocket::Connection::AwaitCaller(int timeout_ms) const {
  std::array<pollfd, 2> waits = {{{socket, POLLIN}, {stopping, POLLIN}}};
  while (poll(waits.data(), waits.size(), timeout_ms) < 0 && errno == EINTR) continue;
  return waits[0].revents != 0 && waits[1].revents == 0;
}

LocalSocket::LocalSocket()
    : name_(std::string(kSocketPrefix) + NewToken()),
      listener_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)),
      stopping_(eventfd(0, EFD_CLOEXEC)) {}

absl::StatusOr<std::unique_ptr<LocalSocket>> LocalSocket::Start() {
  std::unique_ptr<LocalSocket> local(new LocalSocket());
  const AbstractAddress address(local->name_);
  if (!local->stopping_ || bind(local->listener_.get(), address.get(), address.size()) != 0 ||
      listen(local->listener_.get(), SOMAXCONN) != 0) {
    return absl::ErrnoToStatus(errno,
                               "no socket for shared regions (--region-memory 0 needs none)");
  }
  local->acceptor_ = std::jthread([raw = local.get()] { raw->Accept(); });
  return local;
}

LocalSocket::~LocalSocket() { eventfd_write(stopping_.get(), 1); }

absl::StatusOr<std::string> LocalSocket::Offer(std::string_view owner, Serve serve) {
  const MutexLock lock(mutex_);
  const Clock::time_point now = Clock::now();
  absl::erase_if(tickets_, [&](const auto& ticket) { return ticket.second.deadline < now; });
  const auto own = [&](const auto& ticket) { return ticket.second.owner == owner; };
  if (std::ranges::count_if(tickets_, own) >= kMaxTickets)
    return Unavailable(kQueueFull, "too many tickets are unused; try again");
  std::string ticket = NewToken();
  tickets_[ticket] = {std::string(owner), now + kTicketLife, std::move(serve)};
  return ticket;
}

void LocalSocket::Accept() {
  while (Connection{listener_.get(), stopping_.get()}.AwaitCaller()) {
    Descriptor accepted(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    threads_.remove_if([](const Thread& each) { return each.over.load(); });
    if (!accepted) {
      // Out of descriptors, most likely, and the listener stays readable.
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    } else if (unverified_ >= kMaxUnverified) {
      SendError(accepted.get(), "too many connections have yet to show a ticket; try again");
    } else {
      StartThread(std::make_shared<Descriptor>(std::move(accepted)));
    }
  }
}

void LocalSocket::StartThread(const std::shared_ptr<Descriptor>& accepted) {
  ++unverified_;
  Thread& entry = threads_.emplace_back();
  entry.thread = TryStartThread([this, &entry, accepted] {
    const Connection connection{accepted->get(), stopping_.get()};
    const absl::StatusOr<Serve> serve = Redeem(connection);
    --unverified_;
    const absl::Status served = serve.ok() ? (*serve)(connection) : serve.status();
    if (!served.ok()) SendError(connection.socket, WithAdvice(served).message());
    entry.over = true;
  });
  if (!entry.thread.joinable()) {
    threads_.pop_back();
    --unverified_;
    SendError(accepted->get(), "the daemon can start no more threads; try again");
  }
}

absl::StatusOr<LocalSocket::Serve> LocalSocket::Redeem(const Connection& connection) {
  std::string ticket(kTokenLength, '\0');
  for (size_t have = 0; have < ticket.size();) {
    const ssize_t more = connection.AwaitCaller(kTicketWaitMs)
                             ? recv(connection.socket, &ticket[have], ticket.size() - have, 0)
                             : 0;
    if (more <= 0) return InvalidArgument("no ticket came");
    have += more;
  }
  const MutexLock lock(mutex_);
  auto redeemed = tickets_.extract(ticket);
  if (!redeemed || redeemed.mapped().deadline < Clock::now())
    return absl::NotFoundError("the ticket is unknown, used or expired");
  return std::move(redeemed.mapped().serve);
}

}  // namespace gpulane::server
