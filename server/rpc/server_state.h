#pragma once

#include <functional>
#include <future>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "gpu/schedule/runtime.h"
#include "server/limits/reply_budget.h"
#include "server/monitoring/accounts.h"
#include "server/monitoring/load_report.h"
#include "server/monitoring/metrics.h"
#include "server/rpc/call_registry.h"
#include "server/rpc/options.h"
#include "server/security/authenticator.h"

namespace gpulane::server {

// What all calls share. It outlives their RPCs.
struct ServerState {
  Runtime& runtime;
  const DaemonOptions options;
  // As ListDevices gives it.
  const std::string id;
  // Told, on any thread, of each call that ends in a device fault.
  std::function<void(const absl::Status&)> on_fault;
  // The TCP ports that it listens on. The first call may come a moment before they are known.
  std::shared_future<std::vector<int>> ports;
  std::unique_ptr<Accounts> accounts = std::make_unique<Accounts>();
  std::unique_ptr<Log> log = std::make_unique<Log>();
  std::unique_ptr<LoadReport> load = std::make_unique<LoadReport>(runtime);
  std::unique_ptr<PlanCache> plans = std::make_unique<PlanCache>();
  std::unique_ptr<Authenticator> authenticator;
  std::shared_ptr<ReplyBudget> replies;
  std::unique_ptr<ArrayStore> arrays;
  std::unique_ptr<RegionServer> regions;
  std::unique_ptr<CallRegistry> calls;
  // Null if nobody asked for them. They read all the rest.
  std::unique_ptr<Metrics> metrics;
  // Null with no --region-memory. Its threads use all the rest.
  std::unique_ptr<LocalSocket> local_socket;
};

// By each caller's name, all but that name and what its jobs hold.
std::map<std::string, v1::CallerTotals> TotalsByCaller(const ServerState& state);

}  // namespace gpulane::server
