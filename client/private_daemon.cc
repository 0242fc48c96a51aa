#include "client/private_daemon.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/random/random.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"

namespace gpulane::client {
namespace {

std::string NewSocketPath() {
  // A socket's path has to be short.
  const char* folder = std::getenv("TMPDIR");
  if (folder == nullptr || std::strlen(folder) > 64 || access(folder, W_OK) != 0) folder = "/tmp";
  return absl::StrFormat("%s/gpulane-%016x.sock", folder, absl::Uniform<uint64_t>(absl::BitGen()));
}

// In the child of a fork, so only async-signal-safe calls.
[[noreturn]] void BecomeDaemon(pid_t parent, int log, const char* program, const char* address) {
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() == parent && dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0) {
    // One caller needs few lanes, and pinning memory is most of a start-up. It keeps nobody
    // waiting.
    execl(program, program, "--listen", address, "--lanes", "6", "--pinned-memory", "128MiB",
          "--caller-share", "100", "--stall-timeout", "0", "--flow-idle-timeout", "0",
          "--connection-idle-timeout", "0", nullptr);
  }
  _exit(127);
}

absl::Status AwaitListening(int log, const std::filesystem::path& program) {
  std::string said;
  std::array<char, 1024> buffer;
  while (!absl::StrContains(said, "gpulaned: listening on ")) {
    const ssize_t count = read(log, buffer.data(), buffer.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) {
      return absl::UnavailableError(absl::StrCat("could not start ", program.string(),
                                                 said.empty() ? "" : ":\n",
                                                 absl::StripAsciiWhitespace(said)));
    }
    said.append(buffer.data(), count);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<PrivateDaemon>> PrivateDaemon::Start(
    const std::filesystem::path& program) {
  const std::string socket = NewSocketPath();
  const std::string address = "unix:" + socket;
  std::array<int, 2> log;
  if (pipe2(log.data(), O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "pipe");
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) BecomeDaemon(parent, log[1], program.c_str(), address.c_str());
  const int fork_error = errno;
  close(log[1]);
  std::unique_ptr<PrivateDaemon> daemon(new PrivateDaemon(child, log[0]));
  if (child < 0) return absl::ErrnoToStatus(fork_error, "fork");

  // The connection outlives the socket's name, so nothing is left even if both sides are killed.
  const absl::Cleanup remove_name = [&] { unlink(socket.c_str()); };
  RETURN_IF_ERROR(AwaitListening(log[0], program));
  ASSIGN_OR_RETURN(const Client client, Client::Connect(address));
  // Nobody would start it again.
  daemon->client_ = std::make_unique<Client>(client.RetryingFor(absl::ZeroDuration()));
  return daemon;
}

PrivateDaemon::~PrivateDaemon() {
  client_.reset();
  // It has nothing to save.
  if (process_ > 0 && kill(process_, SIGKILL) == 0) waitpid(process_, nullptr, 0);
  close(log_);
}

}  // namespace gpulane::client
