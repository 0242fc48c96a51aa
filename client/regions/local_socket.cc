#include "client/regions/local_socket.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/abstract_address.h"
#include "base/mutex.h"

namespace gpulane::client {
namespace {

// The descriptors that a forked child is to let go of.
class ClosedInChild {
 public:
  static ClosedInChild& Get() {
    static absl::NoDestructor<ClosedInChild> all;
    return *all;
  }

  ClosedInChild() { pthread_atfork(BeforeFork, InParent, InChild); }

  void Add(int descriptor) {
    const MutexLock lock(mutex_);
    descriptors_.insert(descriptor);
  }

  void Remove(int descriptor) {
    const MutexLock lock(mutex_);
    descriptors_.erase(descriptor);
  }

 private:
  static void BeforeFork() ABSL_NO_THREAD_SAFETY_ANALYSIS { Get().mutex_.lock(); }
  static void InParent() ABSL_NO_THREAD_SAFETY_ANALYSIS { Get().mutex_.unlock(); }

  // Each number stays taken, since its owner will close it.
  static void InChild() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    const Descriptor unconnected(socket(AF_UNIX, SOCK_STREAM, 0));
    for (const int descriptor : Get().descriptors_) dup3(unconnected.get(), descriptor, O_CLOEXEC);
    Get().mutex_.unlock();
  }

  Mutex mutex_;
  std::set<int> descriptors_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<LocalSocket> LocalSocket::Connect(const std::string& name, const std::string& ticket,
                                                 InChild in_child) {
  LocalSocket local(Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)));
  const AbstractAddress address(name);
  // A daemon elsewhere must not be able to have us write to any socket of this host.
  if (!name.starts_with(kSocketPrefix) ||
      connect(local.get(), address.get(), address.size()) != 0 ||
      send(local.get(), ticket.data(), ticket.size(), MSG_NOSIGNAL) != std::ssize(ticket)) {
    return absl::FailedPreconditionError(
        "no memory can be shared with the daemon: it is on another host, or in another container");
  }
  if (in_child == InChild::kClosed) ClosedInChild::Get().Add(local.get());
  return local;
}

LocalSocket::~LocalSocket() {
  if (socket_) ClosedInChild::Get().Remove(get());
}

bool LocalSocket::Readable(absl::Time deadline) const {
  pollfd wait{get(), POLLIN};
  do {
    const auto left = std::clamp(deadline - absl::Now(), absl::ZeroDuration(), absl::Seconds(1));
    const timespec timeout = absl::ToTimespec(left);
    if (ppoll(&wait, 1, &timeout, nullptr) > 0) return true;
  } while (absl::Now() < deadline);
  return false;
}

absl::StatusOr<Descriptor> LocalSocket::ReceiveDescriptor(absl::Time deadline) const {
  if (!Readable(deadline)) return absl::DeadlineExceededError("no region came in time");
  std::array<char, 512> text;
  iovec payload{text.data(), text.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control = {};
  msghdr message{.msg_iov = &payload,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  const ssize_t length = recvmsg(get(), &message, MSG_CMSG_CLOEXEC);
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

}  // namespace gpulane::client
