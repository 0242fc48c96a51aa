#include "client/temporaries.h"

#include "absl/time/clock.h"
#include "client/mover.h"

namespace gpulane::client {

Temporaries::Temporaries(Connections& connections)
    : connections_(connections),
      keeper_([this](const std::stop_token& stop) { KeepAlive(stop); }) {}

Temporaries::~Temporaries() {
  keeper_.request_stop();
  for (const std::string& handle : handles_) Discard(connections_, handle);
}

void Temporaries::Add(const std::string& handle) {
  const std::lock_guard lock(mutex_);
  handles_.push_back(handle);
}

void Temporaries::KeepAlive(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!pause_.wait_for(lock, stop, absl::ToChronoSeconds(kExpiry / 4),
                          [&] { return stop.stop_requested(); })) {
    for (const std::string& handle : handles_) {
      v1::ListArraysRequest request;
      request.set_handle(handle);
      v1::ListArraysResponse response;
      // If this fails, so will the call that needs the array.
      connections_.stub().ListArrays(ContextUntil(absl::Now() + kExpiry / 4).get(), request,
                                     &response);
    }
  }
}

}  // namespace gpulane::client
