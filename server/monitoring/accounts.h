#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/container/node_hash_map.h"
#include "absl/functional/function_ref.h"
#include "base/mutex.h"

namespace gpulane::server {

// What each caller has used since the daemon started. Safe from any thread.
class Accounts {
 public:
  struct Account {
    std::atomic<int64_t> calls = 0;
    std::atomic<double> kernel_seconds = 0;
  };

  // Certificates can bring any number of names. Past these, callers share the account kOthers.
  static constexpr size_t kMaxNames = 256;
  static constexpr std::string_view kOthers = "(others)";

  // It lives as long as this does.
  Account& Of(std::string_view identity) {
    const MutexLock lock(mutex_);
    const bool fits = accounts_.size() < kMaxNames || accounts_.contains(identity);
    return accounts_[fits ? identity : kOthers];
  }

  void ForEach(absl::FunctionRef<void(const std::string& identity, const Account&)> visit) const {
    const MutexLock lock(mutex_);
    for (const auto& [identity, account] : accounts_) visit(identity, account);
  }

 private:
  mutable Mutex mutex_;
  absl::node_hash_map<std::string, Account> accounts_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpulane::server
