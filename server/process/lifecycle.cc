#include "server/process/lifecycle.h"

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <thread>
#include <utility>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "base/limit.h"
#include "base/process.h"
#include "base/status_macros.h"
#include "base/version.h"
#include "server/limits/advice.h"
#include "server/process/daemon.h"
#include "server/process/flags.h"
#include "server/process/heap_trimmer.h"
#include "server/process/stop_signals.h"
#include "server/process/systemd.h"

namespace gpulane::server {
namespace {

using namespace std::chrono_literals;

// How soon the main thread notices a signal, a fault, or that the last call has ended.
constexpr auto kPollPeriod = 50ms;
// Of the look at the devices that finds a fault while nobody calls.
constexpr auto kProbePeriod = 2s;
// After a fault, health checks get this long to see it.
constexpr auto kFaultExitDelay = 1s;
// A driver in a bad way can hang whoever lets go of its things.
constexpr unsigned kLastResortSeconds = 20;

template <typename... Pieces>
void Say(const Pieces&... pieces) {
  std::cerr << absl::StrCat("gpulaned: ", pieces..., "\n");
}

void PrepareProcess() {
  std::signal(SIGPIPE, SIG_IGN);
  // Tools send it after renewing certificates, which are read again anyway.
  std::signal(SIGHUP, SIG_IGN);
  // The usual soft limit is far below --max-connections.
  if (rlimit files; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // The libraries' errors reach the daemon's own log.
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
}

void AwaitStop(Runtime& runtime, Daemon& daemon) {
  Clock::time_point next_probe;
  HeapTrimmer heap;
  while (daemon.fault().ok() && CurrentStopStage() == StopStage::kServing) {
    std::this_thread::sleep_for(kPollPeriod);
    heap.Poll();
    runtime.ReleaseIdleMemory();
    if (Clock::now() < next_probe) continue;
    next_probe = Clock::now() + kProbePeriod;
    if (const absl::Status fault = runtime.Probe(); !fault.ok()) daemon.Fail(fault);
    NotifySystemd("WATCHDOG=1");
  }
}

// Names the flag that has to do with a failure to open the devices.
template <typename Devices>
absl::StatusOr<Devices> WithDeviceFlag(const DeviceSelection& selection,
                                       absl::StatusOr<Devices> devices) {
  const absl::Status& status = devices.status();
  if (status.ok() || !LimitsOf(status).empty()) return devices;
  const std::string_view flag = absl::IsInvalidArgument(status) ? "--devices"
                                : selection.backend == Backend::kCuda
                                    ? "--backend is cuda"
                                    : "--backend=cpu does without it";
  return Reworded(status, absl::StrCat(status.message(), " (", flag, ")"));
}

absl::Status Serve(const Flags& flags, DeviceOpener open_devices) {
  WatchStopSignals(flags.drain_timeout);
  Say("version ", kVersion, ", process ", getpid());
  RETURN_IF_ERROR(Daemon::Check(flags.daemon));
  ASSIGN_OR_RETURN(auto devices, WithDeviceFlag(flags.devices, open_devices(flags.devices)));
  if (flags.devices.backend == Backend::kAuto && devices[0]->info().kind == "cpu") {
    Say("this host has no NVIDIA GPU, so the CPU does the work");
  }
  for (const auto& device : devices) {
    const DeviceInfo& info = device->info();
    Say("device ", info.index, ": ", info.name, " (", info.kind, "), ",
        FormatBytes(info.memory_budget), " for jobs");
  }
  ASSIGN_OR_RETURN(const auto runtime, Runtime::Create(std::move(devices), flags.runtime));
  ASSIGN_OR_RETURN(const auto daemon, Daemon::Start(*runtime, flags.daemon));
  if (!daemon->metrics_address().empty())
    Say("metrics at http://", daemon->metrics_address(), "/metrics");
  if (!daemon->health_address().empty()) Say("health checks at ", daemon->health_address());
  for (const std::string& address : daemon->addresses()) Say("listening on ", address);
  NotifySystemd("READY=1");

  AwaitStop(*runtime, *daemon);
  NotifySystemd("STOPPING=1");
  daemon->Drain();
  while (daemon->fault().ok() && !daemon->Drained() && CurrentStopStage() == StopStage::kDraining)
    std::this_thread::sleep_for(kPollPeriod);
  if (daemon->fault().ok()) return absl::OkStatus();
  alarm(kLastResortSeconds);
  std::this_thread::sleep_for(kFaultExitDelay);
  return Within("stopped after a device fault", daemon->fault());
}

}  // namespace

int RunDaemon(int argc, char** argv, DeviceOpener open_devices) {
  GuardProcess("gpulaned");
  const auto parsed = ParseFlags(argc, argv);
  if (const int* exit_status = std::get_if<int>(&parsed)) return *exit_status;
  PrepareProcess();
  const absl::Status status = Serve(std::get<Flags>(parsed), open_devices);
  if (status.ok()) return 0;
  Say(WithAdvice(status).message());
  return absl::IsInvalidArgument(status) ? 2 : 1;
}

}  // namespace gpulane::server
