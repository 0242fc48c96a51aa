#include <unistd.h>

#include <atomic>
#include <csignal>
#include <iostream>
#include <utility>

#include "absl/log/initialize.h"
#include "base/status_macros.h"
#include "base/version.h"
#include "server/flags.h"

namespace gpulane::server {
namespace {

template <typename... Pieces>
void Say(const Pieces&... pieces) {
  std::cerr << absl::StrCat("gpulaned: ", pieces..., "\n");
}

// Blocked before any thread starts, so that only sigwait() gets them.
sigset_t BlockStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  return signals;
}

absl::Status Serve(const Flags& flags) {
  const sigset_t stop_signals = BlockStopSignals();
  Say("version ", kVersion, ", process ", getpid());
  ASSIGN_OR_RETURN(auto devices, OpenDevices(flags.devices));
  if (flags.devices.backend == Backend::kAuto && devices[0]->info().kind == "cpu") {
    Say("this host has no NVIDIA GPU, so the CPU does the work");
  }
  for (const auto& device : devices) {
    const DeviceInfo& info = device->info();
    Say("device ", info.index, ": ", info.name, " (", info.kind, "), ",
        FormatBytes(info.memory_budget), " for jobs");
  }
  ASSIGN_OR_RETURN(const auto runtime, Runtime::Create(std::move(devices), flags.runtime));

  // After a fault this process cannot use the GPU again, so it exits for a supervisor to restart.
  std::atomic<bool> faulted = false;
  const auto on_fault = [&](const absl::Status& fault) {
    if (faulted.exchange(true)) return;
    Say("device fault: ", fault.message());
    kill(getpid(), SIGTERM);
  };
  ASSIGN_OR_RETURN(auto daemon, Daemon::Start(*runtime, flags.daemon, on_fault));
  for (const std::string& address : daemon->addresses()) Say("listening on ", address);

  int signal = 0;
  sigwait(&stop_signals, &signal);
  daemon.reset();
  return faulted ? absl::InternalError("stopped after a device fault") : absl::OkStatus();
}

}  // namespace
}  // namespace gpulane::server

int main(int argc, char** argv) {
  absl::InitializeLog();
  const auto parsed = gpulane::server::ParseFlags(argc, argv);
  if (const int* exit_status = std::get_if<int>(&parsed)) return *exit_status;
  const absl::Status status = gpulane::server::Serve(std::get<gpulane::server::Flags>(parsed));
  if (status.ok()) return 0;
  gpulane::server::Say(status.message());
  return absl::IsInvalidArgument(status) ? 2 : 1;
}
