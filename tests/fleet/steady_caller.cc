// Keeps calling the address that it is given, and exits with 1 at a failure or a wrong answer. For
// each line of standard input, it prints how many calls each daemon has answered since the last.
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <map>
#include <mutex>
#include <numeric>
#include <thread>
#include <vector>

#include "client/client.h"

namespace {

using gpulane::client::Array;
using gpulane::client::Client;

std::mutex mutex;
std::map<std::string, int> answered;

void Require(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << status << "\n";
  std::_Exit(1);
}

void KeepCalling(const std::stop_token& stop, const Client& client, int length) {
  std::vector<int32_t> x(length);
  for (int call = 0; !stop.stop_requested(); ++call) {
    std::iota(x.begin(), x.end(), call);
    // Or the other threads' calls would hide one that never ends.
    const auto reply = client.Increment(Array::Of(x), {}, {.timeout = absl::Seconds(45)});
    if (!reply.ok()) std::cerr << length << " elements: ";
    Require(reply.status());
    std::iota(x.begin(), x.end(), call + 1);
    if (!std::ranges::equal(reply->result().elements<int32_t>(), x))
      Require(absl::DataLossError("a wrong answer"));
    const std::lock_guard lock(mutex);
    ++answered[reply->report.daemon_id()];
  }
}

std::string Setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

int main(int argc, char** argv) {
  gpulane::client::Credentials credentials;
  credentials.ca_file = Setting("GPULANE_TLS_CA");
  credentials.token = Setting("GPULANE_TOKEN");
  const auto client = Client::Connect(argc > 1 ? argv[1] : "", credentials);
  Require(client.status());
  std::vector<std::jthread> callers;
  // One message, a stream, and through the store.
  for (const int length : {1000, 2000, 500'000, 4'500'000})
    callers.emplace_back(KeepCalling, *client, length);
  for (std::string line; std::getline(std::cin, line);) {
    const std::lock_guard lock(mutex);
    for (const auto& [daemon, calls] : answered) std::cout << daemon << "=" << calls << " ";
    std::cout << "\n" << std::flush;
    answered.clear();
  }
}
