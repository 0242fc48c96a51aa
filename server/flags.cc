#include "server/flags.h"

#include <map>
#include <string>

#include "CLI/CLI.hpp"
#include "base/byte_size.h"
#include "base/version.h"

namespace gpulane::server {
namespace {

// Turns "512MiB" into its number of bytes.
CLI::Validator Size(int64_t least, int64_t most = int64_t{1} << 48) {
  return {[=](std::string& text) -> std::string {
            const absl::StatusOr<int64_t> bytes = ParseBytes(text);
            if (!bytes.ok()) return std::string(bytes.status().message());
            if (*bytes < least || *bytes > most) {
              return text + " is not between " + FormatBytes(least) + " and " + FormatBytes(most);
            }
            text = std::to_string(*bytes);
            return "";
          },
          ""};
}

template <typename Target>
void AddSize(CLI::App& app, const char* name, Target& target, const CLI::Validator& size,
             const std::string& help) {
  app.add_option(name, target, help)->transform(size)->type_name("SIZE");
}

}  // namespace

std::variant<Flags, int> ParseFlags(int argc, char** argv) {
  Flags flags;
  const std::map<std::string, Backend> backends = {
      {"auto", Backend::kAuto}, {"cuda", Backend::kCuda}, {"cpu", Backend::kCpu}};
  std::string backend = "auto";

  CLI::App app("Lends this host's GPUs to programs over gRPC.", "gpulaned");
  app.set_version_flag("--version", kVersion);
  app.add_option("--listen", flags.daemon.listen, "HOST:PORT or unix:PATH; may be repeated")
      ->capture_default_str();
  app.add_flag("--insecure", flags.daemon.insecure,
               "Allow addresses that other hosts can reach, with no encryption or authentication");
  app.add_option("--backend", backend, "auto takes the CPU only if the host has no NVIDIA GPU")
      ->check(CLI::IsMember(backends))
      ->capture_default_str();
  app.add_option("--devices", flags.devices.ordinals, "CUDA's numbers of the GPUs to use [all]")
      ->delimiter(',')
      ->check(CLI::Range(0, 1023));
  app.add_option("--lanes", flags.runtime.lanes, "Streams, and workers, on each device")
      ->check(CLI::Range(1, 128))
      ->capture_default_str();
  AddSize(app, "--device-memory", flags.devices.memory_budget, Size(kMiB),
          "Memory for jobs on each device [90% of a GPU's free memory; half of the host's]");
  AddSize(app, "--pinned-memory", flags.runtime.pinned_bytes, Size(kSlotBytes),
          "Staging memory for each device [" + FormatBytes(flags.runtime.pinned_bytes) + "]");
  AddSize(
      app, "--max-message-size", flags.daemon.max_message_bytes, Size(kKiB, 2 * kGiB - 16 * kMiB),
      "The largest unary request or reply [" + FormatBytes(flags.daemon.max_message_bytes) + "]");
  app.add_option("--queue-length", flags.runtime.queue.jobs, "Calls that may wait for each device")
      ->check(CLI::Range(0, 1 << 20))
      ->capture_default_str();
  AddSize(app, "--queue-memory", flags.runtime.queue.bytes, Size(0),
          "Host memory that those calls may hold [" + FormatBytes(flags.runtime.queue.bytes) + "]");
  AddSize(app, "--reply-memory", flags.daemon.reply_bytes, Size(0),
          "Host memory that unary replies may hold until they are read [" +
              FormatBytes(flags.daemon.reply_bytes) + "]");
  AddSize(app, "--stored-memory", flags.runtime.queue.stored_bytes, Size(0),
          "The part of --device-memory that stored arrays may hold [half]");
  app.add_option("--array-expiry", flags.daemon.array_expiry_seconds,
                 "Seconds until an unused stored array is deleted")
      ->check(CLI::Range(1, 1 << 30))
      ->capture_default_str();
  AddSize(app, "--region-memory", flags.daemon.region_bytes, Size(0),
          "Pinned host memory that callers may share; 0 for none [" +
              FormatBytes(flags.daemon.region_bytes) + "]");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  flags.devices.backend = backends.at(backend);
  return flags;
}

}  // namespace gpulane::server
