#include "server/rpc/server_state.h"

namespace gpulane::server {

std::map<std::string, v1::CallerTotals> TotalsByCaller(const ServerState& state) {
  std::map<std::string, v1::CallerTotals> totals;
  state.accounts->ForEach([&](const std::string& name, const Accounts::Account& account) {
    totals[name].set_kernel_seconds(account.kernel_seconds);
  });
  state.arrays->ForEach(std::nullopt, [&](const std::string& name, const ArrayStore::Entry& entry) {
    v1::CallerTotals& own = totals[name];
    own.set_stored_arrays(own.stored_arrays() + 1);
    own.set_stored_bytes(own.stored_bytes() + entry.array->spec().bytes());
  });
  state.regions->ForEach([&](const std::string& name, bool on_device, int64_t bytes) {
    v1::CallerTotals& own = totals[name];
    own.set_regions(own.regions() + 1);
    on_device ? own.set_device_region_bytes(own.device_region_bytes() + bytes)
              : own.set_host_region_bytes(own.host_region_bytes() + bytes);
  });
  return totals;
}

}  // namespace gpulane::server
