#include "server/process/systemd.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <cstddef>
#include <cstdlib>

#include "base/descriptor.h"

namespace gpulane::server {

void NotifySystemd(std::string_view state) {
  const char* name = std::getenv("NOTIFY_SOCKET");
  if (name == nullptr) return;
  sockaddr_un address = {.sun_family = AF_UNIX};
  const size_t length = std::string_view(name).copy(address.sun_path, sizeof address.sun_path);
  if (name[0] == '@') address.sun_path[0] = '\0';
  const Descriptor sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  // If this is lost, the supervisor's own timeouts take over.
  sendto(sender.get(), state.data(), state.size(), MSG_NOSIGNAL | MSG_DONTWAIT,
         reinterpret_cast<const sockaddr*>(&address), offsetof(sockaddr_un, sun_path) + length);
}

}  // namespace gpulane::server
