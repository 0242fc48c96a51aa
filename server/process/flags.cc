#include "server/process/flags.h"

#include <iostream>
#include <map>
#include <string>

#include "CLI/CLI.hpp"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "base/byte_size.h"
#include "base/flag_parsing.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "base/version.h"
#include "server/process/flag_file.h"

namespace gpulane::server {
namespace {

constexpr int64_t kAnySize = int64_t{1} << 48;
constexpr int kAnyCount = 1 << 20;

// Declares the flags under one heading. Each shows what its target holds as the default.
class Section {
 public:
  Section(CLI::App& app, std::string heading) : app_(app), heading_(std::move(heading)) {}

  template <typename Target>
  CLI::Option* Plain(const std::string& name, Target& target, const std::string& type,
                     const std::string& help) {
    return app_.add_option(name, target, help)->type_name(type)->group(heading_);
  }

  // An empty path must not turn a guard off unseen, as an unset variable in a script would.
  CLI::Option* File(const std::string& name, std::string& target, const std::string& help) {
    return Parsed(name, "FILE", help, [&target](const std::string& text) {
      return (target = text).empty() ? InvalidArgument("the path is empty") : absl::OkStatus();
    });
  }

  void Switch(const std::string& name, bool& target, const std::string& help) {
    app_.add_flag(name, target, help)->group(heading_);
  }

  void Count(const std::string& name, int& target, int least, int most, const std::string& help) {
    Parsed(name, "N", absl::StrCat(help, " [", target, "]"), [=, &target](const std::string& text) {
      if (absl::SimpleAtoi(text, &target) && target >= least && target <= most)
        return absl::OkStatus();
      return InvalidArgument(Quote(text), " is not a whole number from ", least, " to ", most);
    });
  }

  template <typename Target>
  void Size(const std::string& name, Target& target, int64_t least, const std::string& help,
            int64_t most = kAnySize) {
    std::string fallback;
    if constexpr (std::is_integral_v<Target>) fallback = " [" + FormatBytes(target) + "]";
    Parsed(name, "SIZE", help + fallback, [=, &target](const std::string& text) -> absl::Status {
      ASSIGN_OR_RETURN(const int64_t bytes, ParseBytes(text));
      target = bytes;
      if (bytes >= least && bytes <= most) return absl::OkStatus();
      return InvalidArgument(text, " is not between ", FormatBytes(least), " and ",
                             FormatBytes(most));
    });
  }

  void Time(const std::string& name, Clock::duration& target, absl::Duration least,
            const std::string& help) {
    const std::string shown =
        absl::StrCat(help, " [", absl::FormatDuration(absl::FromChrono(target)), "]");
    Parsed(name, "TIME", shown, [=, &target](const std::string& text) {
      const absl::Duration time = ParseTime(text).value_or(-absl::InfiniteDuration());
      target = absl::ToChronoNanoseconds(time);
      if (time >= least && time <= absl::Seconds(1 << 30)) return absl::OkStatus();
      return InvalidArgument(Quote(text), " is not a time such as 30, 500ms or 2h, from ",
                             absl::FormatDuration(least), " to 34 years");
    });
  }

  CLI::Option* Parsed(const std::string& name, const std::string& type, const std::string& help,
                      const Parser& parse) {
    return AddParsed(app_, name, type, help, parse)->group(heading_);
  }

 private:
  CLI::App& app_;
  const std::string heading_;
};

void AddAccess(Section flags, DaemonOptions& daemon) {
  flags
      .Plain("--listen", daemon.listen, "ADDR",
             "HOST:PORT or unix:PATH; may be repeated [" + daemon.listen[0] + "]")
      ->take_all();
  flags.Plain("--socket-group", daemon.socket_group, "GROUP",
              "Who may use a Unix socket, besides its owner");
  auto* certificate = flags.File("--tls-cert", daemon.tls.certificate,
                                 "The daemon's certificate chain, for TLS on every TCP address");
  certificate->needs(
      flags.File("--tls-key", daemon.tls.key, "The certificate's private key")->needs(certificate));
  flags
      .File("--tls-client-ca", daemon.tls.client_ca,
            "Accept client certificates that these authorities have signed")
      ->needs(certificate);
  flags.File("--token-file", daemon.token_file,
             "Accept these bearer tokens: NAME TOKEN [EXPIRY] on each line");
  flags
      .Plain("--operator", daemon.operators, "NAME",
             "A caller who may see and cancel everyone's calls; may be repeated")
      ->take_all();
  flags.Switch("--insecure", daemon.insecure,
               "Allow addresses that other hosts can reach with no TLS or no credentials");
}

void AddDevices(Section flags, DeviceSelection& devices, RuntimeOptions& runtime) {
  flags.Parsed("--backend", "NAME",
               "cuda, cpu, or auto: the CPU only if the host has no NVIDIA GPU [auto]",
               [&](const std::string& text) {
                 const std::map<std::string, Backend> backends = {
                     {"auto", Backend::kAuto}, {"cuda", Backend::kCuda}, {"cpu", Backend::kCpu}};
                 if (!backends.contains(text))
                   return InvalidArgument(Quote(text), " is none of auto, cuda, cpu");
                 devices.backend = backends.at(text);
                 return absl::OkStatus();
               });
  flags.Parsed("--devices", "N[,N]", "CUDA's numbers of the GPUs to use [all]",
               [&](const std::string& text) {
                 for (const std::string_view each : absl::StrSplit(text, ',')) {
                   int& ordinal = devices.ordinals.emplace_back();
                   if (!absl::SimpleAtoi(each, &ordinal) || ordinal < 0 || ordinal > 1023)
                     return InvalidArgument(Quote(each), " is not the number of a GPU");
                 }
                 return absl::OkStatus();
               });
  flags.Count("--lanes", runtime.lanes, 1, 128, "Streams, and workers, on each device");
  flags.Size("--device-memory", devices.memory_budget, kMiB,
             "Memory for jobs on each device [90% of a GPU's free memory; half of the host's]");
  flags.Size("--pinned-memory", runtime.pinned_bytes, kSlotBytes, "Staging memory for each device");
  flags.Time("--release-after", runtime.release_after, {},
             "How long a device is idle before its unused memory is given back; 0 for never");
}

void AddCallLimits(Section flags, DaemonOptions& daemon, JobLimits& job) {
  flags.Size("--max-message-size", daemon.max_message_bytes, kKiB,
             "The largest unary request or reply", 2 * kGiB - 16 * kMiB);
  flags.Size("--max-array-size", job.array_bytes, kKiB, "The largest array");
  flags.Count("--max-rank", job.rank, 1, kMaxRank, "Axes of an array");
  flags.Count("--max-steps", daemon.max_steps, 1, 4096, "Steps of a call");
  flags.Parsed("--max-work", "N",
               absl::StrCat("A call's estimated work, in multiply-adds [", job.work, "]"),
               [&](const std::string& text) {
                 return absl::SimpleAtod(text, &job.work) && job.work > 0
                            ? absl::OkStatus()
                            : InvalidArgument(Quote(text), " is not a number above 0");
               });
  flags.Time("--max-run-time", job.run_time, {},
             "How long a call may run on its device; 0 for ever");
  flags.Time("--stall-timeout", daemon.stalls.stall_timeout, {},
             "How long a caller may keep a call waiting; 0 for ever");
  flags.Size("--min-rate", daemon.stalls.min_bytes_per_second, 1,
             "The slowest transfer that a caller may keep up, in bytes a second");
  flags.Time("--flow-idle-timeout", daemon.stalls.flow_idle_timeout, {},
             "How long a flow may be silent; 0 for ever");
}

void AddSharedLimits(Section flags, DaemonOptions& daemon, QueueLimits& queue) {
  flags.Count("--caller-share", queue.caller_share, 1, 100,
              "The percentage of each limit, less what others use, that one caller may take");
  flags.Count("--max-connections", daemon.max_connections, 1, kAnyCount,
              "Connections to each address");
  flags.Time("--connection-idle-timeout", daemon.connection_idle_timeout, {},
             "How long a connection stays open without calls; 0 for ever");
  flags.Time("--max-connection-age", daemon.max_connection_age, {},
             "The age at which a connection takes no new calls; 0 for never");
  flags.Count("--max-calls", daemon.max_calls, 1, kAnyCount, "Calls in flight");
  flags.Count("--max-streams", daemon.max_streams, 1, kAnyCount, "Streaming calls in flight");
  flags.Count("--max-jobs", queue.running, 1, kAnyCount, "Calls that may run on each device");
  flags.Count("--queue-length", queue.jobs, 0, kAnyCount, "Calls that may wait for each device");
  flags.Size("--queue-memory", queue.bytes, 0, "Host memory that waiting calls may hold");
  flags.Size("--network-memory", daemon.network_bytes, 64 * kMiB,
             "Host memory for received messages");
  flags.Size("--reply-memory", daemon.reply_bytes, 0,
             "Host memory that unary replies may hold until they are read");
  flags.Size("--stored-memory", queue.stored_bytes, 0,
             "The part of --device-memory for stored arrays and device regions [half]");
  flags.Count("--max-arrays", daemon.store.arrays, 0, kAnyCount, "Stored arrays");
  flags.Time("--array-expiry", daemon.store.expiry, absl::Seconds(1),
             "How long an unused stored array is kept");
  flags.Size("--region-memory", daemon.regions.bytes, 0,
             "Pinned host memory that callers may share; 0 for none");
  flags.Count("--max-regions", daemon.regions.regions, 0, 4096, "Shared regions");
}

void AddOperation(Section flags, Flags& all) {
  DaemonOptions& daemon = all.daemon;
  flags.Plain("--metrics-listen", daemon.metrics_listen, "HOST:PORT",
              "Serve Prometheus metrics at this address");
  flags.Switch("--metrics-insecure", daemon.metrics_insecure,
               "Allow a --metrics-listen that other hosts can reach");
  flags.Plain("--health-listen", daemon.health_listen, "HOST:PORT",
              "Also answer health checks at this address, without TLS");
  flags.Time("--slow-call", daemon.slow_call, {}, "Log calls that take this long");
  flags.Time("--drain-timeout", all.drain_timeout, {},
             "How long accepted work gets to finish after SIGTERM");
  // It has been read by now.
  flags.Parsed(std::string(kFlagFile), "FILE", "More flags, one on each line",
               [](const std::string&) { return absl::OkStatus(); });
}

}  // namespace

std::variant<Flags, int> ParseFlags(int argc, char** argv) {
  Flags flags;
  CLI::App app("Lends this host's GPUs to programs over gRPC.", "gpulaned");
  app.set_version_flag("--version", kVersion);
  // So the command line overrides a file.
  app.option_defaults()->take_last();
  AddAccess({app, "Access"}, flags.daemon);
  AddDevices({app, "Devices"}, flags.devices, flags.runtime);
  AddCallLimits({app, "Limits of one call"}, flags.daemon, flags.runtime.job);
  AddSharedLimits({app, "Limits that callers share"}, flags.daemon, flags.runtime.queue);
  AddOperation({app, "Operation"}, flags);

  const auto arguments = WithFlagFiles({argv + 1, argv + argc});
  if (!arguments.ok()) {
    std::cerr << "gpulaned: " << arguments.status().message() << "\n";
    return 2;
  }
  try {
    app.parse(std::vector(arguments->rbegin(), arguments->rend()));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return flags;
}

}  // namespace gpulane::server
