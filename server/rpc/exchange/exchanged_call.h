#pragma once

#include <memory>
#include <string>

#include "server/rpc/exchange/exchange.h"
#include "server/rpc/exchange/region_windows.h"
#include "server/rpc/whole_call.h"

namespace gpulane::server {

// One call of an Exchange. Whoever calls a method holds a share of it, except for its job.
class ExchangedCall final : public WholeCall {
 public:
  ExchangedCall(Exchange& exchange, const v1::ExchangeRequest& request);

  // Once, with the same request, unless it is answered at once.
  void Serve(const v1::ExchangeRequest& request, int64_t bytes, RunInSubmit run_in_submit);

  // These are safe at any time.
  void Advance(const v1::WindowProgress& progress);
  void CheckTimeouts(Clock::time_point now) override;
  void Abort(const absl::Status& reason) override { CancelJob(reason); }

  Call& call() override { return call_; }
  void Answer(const absl::Status& status) override;

 private:
  absl::Status Start(const v1::ExchangeRequest& request, int64_t bytes, RunInSubmit run_in_submit);
  void SendProgress(v1::WindowProgress progress);

  Exchange& exchange_;
  const std::shared_ptr<void> carrier_;
  const uint64_t id_;
  Call call_;
  // Null unless the request has them.
  const std::shared_ptr<RegionWindows> windows_;
  v1::ExchangeResponse response_;
};

// What the status and the trailers of an RPC would say of a call that ended so.
v1::Failure EncodeFailure(const absl::Status& status, const Call& call);

}  // namespace gpulane::server
