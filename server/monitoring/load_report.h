#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "gpu/schedule/runtime.h"
#include "grpcpp/ext/server_metric_recorder.h"
#include "server/monitoring/call_record.h"

namespace gpulane::server {

// Keeps the figures that gRPC sends with each call's end as an ORCA report. docs/scaling.md
// explains them. Safe from any thread.
class LoadReport {
 public:
  explicit LoadReport(const Runtime& runtime);

  grpc::experimental::ServerMetricRecorder* recorder() const { return recorder_.get(); }

  void Count(const CallRecord& call);

 private:
  // A sum a second, over about the last two seconds.
  class Rate {
   public:
    void Add(double amount) { sum_.fetch_add(amount, std::memory_order_relaxed); }
    // `seconds` have passed since the last time.
    double Take(double seconds);

   private:
    std::atomic<double> sum_ = 0;
    double rate_ = 0;
  };

  void Publish(double seconds);

  const Runtime& runtime_;
  const std::unique_ptr<grpc::experimental::ServerMetricRecorder> recorder_ =
      grpc::experimental::ServerMetricRecorder::Create();
  Rate jobs_;
  Rate refusals_;
  Rate busy_seconds_;
  std::jthread publisher_;
};

}  // namespace gpulane::server
