#pragma once

#include <string>
#include <thread>
#include <vector>

#include "base/mutex.h"
#include "client/rpc/daemon.h"

namespace gpulane::client {

// Arrays that a call stores on its way. They last while this does, however slow the transfers are.
class Temporaries {
 public:
  // To store them with. If this process dies, they are gone this soon.
  static constexpr absl::Duration kExpiry = absl::Minutes(1);

  explicit Temporaries(Daemon& daemon);
  // Deletes them.
  ~Temporaries();

  void Add(const std::string& handle);

 private:
  void KeepAlive();

  Daemon& daemon_;
  Mutex mutex_;
  std::vector<std::string> handles_ ABSL_GUARDED_BY(mutex_);
  std::jthread keeper_;
};

}  // namespace gpulane::client
