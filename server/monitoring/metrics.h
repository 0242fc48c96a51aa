#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/monitoring/call_record.h"

namespace gpulane::server {

// A figure that is read at each scrape. It is a counter if its name ends in "_total".
struct Reading {
  std::string name;
  std::string help;
  double value;
  // Such as "device" and "0". It is of the whole daemon if these are empty.
  std::string label;
  std::string label_value;
};

// Counts calls, and serves that and the readings to Prometheus. Safe from any thread.
class Metrics {
 public:
  using Read = std::function<std::vector<Reading>()>;

  // `address` is HOST:PORT. `read` runs on any thread, for as long as this lives.
  static absl::StatusOr<std::unique_ptr<Metrics>> Serve(const std::string& address, Read read);

  virtual ~Metrics() = default;

  virtual int port() const = 0;
  virtual void Count(const CallRecord& call) = 0;
};

}  // namespace gpulane::server
