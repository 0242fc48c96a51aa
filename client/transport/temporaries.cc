#include "client/transport/temporaries.h"

#include "absl/time/clock.h"
#include "base/periodic.h"
#include "client/transport/array_transfer.h"

namespace gpulane::client {

Temporaries::Temporaries(Daemon& daemon)
    : daemon_(daemon),
      keeper_(Periodically(absl::ToChronoSeconds(kExpiry / 4), [this] { KeepAlive(); })) {}

Temporaries::~Temporaries() {
  keeper_.request_stop();
  for (const std::string& handle : handles_) Discard(daemon_, handle);
}

void Temporaries::Add(const std::string& handle) {
  const MutexLock lock(mutex_);
  handles_.push_back(handle);
}

void Temporaries::KeepAlive() {
  const MutexLock lock(mutex_);
  // If this fails, so will the call that needs the array.
  for (const std::string& handle : handles_)
    daemon_.ListArrays(handle, absl::Now() + kExpiry / 4).IgnoreError();
}

}  // namespace gpulane::client
