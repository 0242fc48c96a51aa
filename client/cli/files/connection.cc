#include "client/cli/files/connection.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/quote.h"
#include "base/small_file.h"
#include "base/status_macros.h"
#include "client/cli/output/messages.h"

namespace gpulane::cli {
namespace {

namespace fs = std::filesystem;

// Between tries to reach a daemon.
constexpr absl::Duration kFirstPause = absl::Milliseconds(20);
constexpr absl::Duration kLongestPause = absl::Milliseconds(500);

// Beside this program, or where a build of the source tree puts it, or on PATH.
absl::StatusOr<fs::path> FindDaemon() {
  std::error_code ignored;
  const fs::path here = fs::read_symlink("/proc/self/exe", ignored).parent_path();
  std::vector<fs::path> folders = {here, here / "../../server"};
  const char* path = std::getenv("PATH");
  for (const std::string_view folder :
       absl::StrSplit(path != nullptr ? path : "", ':', absl::SkipEmpty())) {
    folders.emplace_back(folder);
  }
  for (const fs::path& folder : folders) {
    if (access((folder / "gpulaned").c_str(), X_OK) == 0) return folder / "gpulaned";
  }
  return absl::UnavailableError(
      "no daemon is running, and gpulaned is neither beside gpulane nor on PATH");
}

// No flag takes the token itself, because every user of a host can read a command line.
absl::StatusOr<Credentials> CredentialsOf(const Arguments& arguments) {
  Credentials credentials = arguments.credentials;
  if (const char* token = std::getenv("GPULANE_TOKEN")) credentials.token = token;
  if (!arguments.token_file.empty()) {
    ASSIGN_OR_RETURN(credentials.token, Within("--token-file " + Quote(arguments.token_file),
                                               ReadSmallFile(arguments.token_file)));
  }
  absl::StripAsciiWhitespace(&credentials.token);
  return credentials;
}

// Tries for all of `timeout`, since the daemon may be starting.
absl::StatusOr<Client> AwaitDaemon(const std::string& address, const Credentials& credentials,
                                   absl::Duration timeout) {
  const absl::Time deadline = absl::Now() + timeout;
  for (absl::Duration pause = kFirstPause;; pause = std::min(2 * pause, kLongestPause)) {
    absl::StatusOr<Client> found = Client::Connect(address, credentials, deadline - absl::Now());
    if (!absl::IsUnavailable(found.status()) || absl::Now() >= deadline) return found;
    absl::SleepFor(std::min(pause, (deadline - absl::Now()) / 2));
  }
}

}  // namespace

absl::StatusOr<Connection> Connect(const Arguments& arguments) {
  const bool named = !arguments.server.empty();
  const std::string address = named ? arguments.server : std::string(kDefaultAddress);
  ASSIGN_OR_RETURN(const Credentials credentials, CredentialsOf(arguments));
  const bool may_spawn = !named && !arguments.no_spawn && !arguments.call.store;
  const absl::Duration timeout = arguments.call.timeout;
  const auto found =
      may_spawn || timeout == absl::InfiniteDuration()
          ? Client::Connect(address, credentials, std::min(timeout, absl::Seconds(10)))
          : AwaitDaemon(address, credentials, timeout);
  if (found.ok())
    return Connection{nullptr, found->RetryingFor(arguments.retry_for), address, credentials};
  if (!absl::IsUnavailable(found.status()) || !may_spawn) return found.status();
  ASSIGN_OR_RETURN(const fs::path program, FindDaemon());
  Say("no daemon at ", kDefaultAddress, "; starting a private one for this command");
  ASSIGN_OR_RETURN(auto daemon, PrivateDaemon::Start(program));
  const Client client = daemon->client();
  return Connection{std::move(daemon), client};
}

absl::StatusOr<Connection> ConnectToRunning(Arguments arguments) {
  arguments.no_spawn = true;
  return Connect(arguments);
}

absl::StatusOr<const Connection*> LazyConnection::Get() {
  const MutexLock lock(mutex_);
  if (!connection_) {
    ASSIGN_OR_RETURN(Connection opened, Connect(arguments_));
    connection_.emplace(std::move(opened));
  }
  return &*connection_;
}

absl::StatusOr<v1::Description> Describe(const Arguments& arguments, LazyConnection& connection,
                                         const Request& request) {
  ASSIGN_OR_RETURN(const Connection* opened, connection.Get());
  const absl::Time start = absl::Now();
  absl::StatusOr<v1::Description> description = opened->client.Describe(request, arguments.call);
  RETURN_IF_ERROR(Explained(arguments, start, description.status()));
  return description;
}

absl::Status Explained(const Arguments& arguments, absl::Time start, const absl::Status& status) {
  // The daemon has timeouts of its own, and its clock may reach the deadline a little sooner.
  const bool ours = absl::Now() - start > arguments.call.timeout - absl::Milliseconds(50);
  if (!absl::IsDeadlineExceeded(status) || !ours) return status;
  return absl::DeadlineExceededError("the call took longer than --timeout " +
                                     absl::FormatDuration(arguments.call.timeout));
}

absl::Duration QueryTimeout(const Arguments& arguments) {
  return arguments.call.timeout == absl::InfiniteDuration() ? absl::Seconds(10)
                                                            : arguments.call.timeout;
}

}  // namespace gpulane::cli
