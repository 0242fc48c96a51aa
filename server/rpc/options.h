#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "base/default_address.h"
#include "gpu/store/array_store.h"
#include "server/codec/request_codec.h"
#include "server/limits/stall_timer.h"
#include "server/regions/region_server.h"
#include "server/security/tls.h"

namespace gpulane::server {

// docs/daemon.md explains each, as a flag.
struct DaemonOptions {
  // How old a connection or an exchange may grow, or 0 for any age. Only a new connection shows its
  // certificate to the authorities of the day.
  Clock::duration ConnectionAge() const {
    constexpr Clock::duration kMaxCertifiedAge = std::chrono::minutes(10);
    if (tls.client_ca.empty()) return max_connection_age;
    return max_connection_age == Clock::duration() ? kMaxCertifiedAge
                                                   : std::min(max_connection_age, kMaxCertifiedAge);
  }

  // HOST:PORT or unix:PATH. Port 0 takes any free one.
  std::vector<std::string> listen = {std::string(kDefaultAddress)};
  std::string socket_group;
  // Allows addresses that other hosts can reach, with no TLS or no credentials.
  bool insecure = false;
  TlsFiles tls;
  std::string token_file;
  std::vector<std::string> operators;

  int64_t max_message_bytes = kGiB;
  int64_t reply_bytes = 8 * kGiB;
  int64_t network_bytes = 12 * kGiB;
  int max_steps = kDefaultMaxSteps;
  int max_connections = 4096;
  int max_calls = 4096;
  int max_streams = 512;
  ArrayStore::Limits store;
  RegionServer::Limits regions;

  StallLimits stalls;
  // For these two, 0 means no limit.
  Clock::duration connection_idle_timeout = std::chrono::minutes(10);
  Clock::duration max_connection_age{};

  std::string metrics_listen;
  std::string health_listen;
  bool metrics_insecure = false;
  Clock::duration slow_call = std::chrono::seconds(5);
};

}  // namespace gpulane::server
