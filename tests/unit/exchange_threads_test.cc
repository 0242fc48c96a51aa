// Both ends of the local transport from many threads at once: the exchange, the windows, the plan
// cache and the client's arena. This is for ThreadSanitizer above all, so it makes no RPC.
#include <algorithm>
#include <random>
#include <thread>

#include "absl/time/clock.h"
#include "client/regions/arena.h"
#include "client/transport/windows.h"
#include "server/rpc/exchange/socket_carrier.h"
#include "tests/unit/on_each_device.h"

namespace gpulane {
namespace {

using client::LocalConnection;

class ExchangeThreadsTest : public OnEachDevice {
 protected:
  void Work(server::ServerState& state, int seed) {
    std::mt19937 random(seed);
    std::unique_ptr<LocalConnection> connection;
    for (int turn = 0; turn < 150; ++turn) {
      if (connection == nullptr) connection = Connect(state);
      const bool gives_up = random() % 5 == 0;
      const client::WaitLimit limit{
          absl::Now() + (gives_up ? absl::Microseconds(random() % 1000) : absl::Minutes(1))};
      const int64_t count = int64_t{1} << random() % 20;
      const absl::Status status =
          Filter(state, *connection, count, static_cast<float>(random() % 3), limit);
      EXPECT_TRUE(status.ok() || (gives_up && absl::IsDeadlineExceeded(status))) << status;
      status.ok() ? void(++answers_) : connection.reset();
    }
  }

  std::atomic<int> answers_ = 0;

 private:
  static std::unique_ptr<LocalConnection> Connect(server::ServerState& state) {
    const auto peer = std::make_shared<server::Peer>(server::Peer{.connection = "test"});
    v1::OpenLocalExchangeResponse offer;
    offer.set_socket(state.local_socket->name());
    offer.set_ticket(*state.local_socket->Offer(
        "", std::bind_front(server::ServeLocalExchange, std::cref(state), peer)));
    return *LocalConnection::Open(offer, {absl::InfiniteFuture()});
  }

  static absl::StatusOr<std::shared_ptr<client::SharedRegion>> OpenRegion(
      server::ServerState& state, int64_t bytes) {
    ASSIGN_OR_RETURN(server::RegionServer::Offer made, state.regions->Open("", bytes));
    v1::OpenRegionResponse offer;
    offer.set_region(made.region);
    offer.set_socket(state.local_socket->name());
    offer.set_ticket(*state.local_socket->Offer("", std::move(made.serve)));
    return client::SharedRegion::Fetch(offer, bytes, absl::InfiniteFuture(),
                                       client::LocalSocket::InChild::kClosed);
  }

  // Has `count` ones convolved with the one tap `gain`, by FFT so that its spectrum is shared too.
  absl::Status Filter(server::ServerState& state, LocalConnection& connection, int64_t count,
                      float gain, const client::WaitLimit& limit) {
    const client::Array x = client::Array::Of(std::vector<float>(count, 1));
    v1::ExchangeRequest request;
    v1::Array& input = *request.mutable_run()->add_inputs()->mutable_array();
    input.set_dtype(v1::DTYPE_FLOAT32);
    input.add_shape(count);
    v1::Convolve& convolve = *request.mutable_run()->add_steps()->mutable_convolve();
    convolve.mutable_mask()->add_values(gain);
    convolve.set_algorithm("fft");

    client::OutputCollector collector(std::nullopt, {});
    v1::ExchangeResponse answer;
    if (count <= 4096) {
      input.set_data(std::string_view(x.bytes().data(), x.bytes().size()));
      RETURN_IF_ERROR(connection.Send(std::move(request), limit));
      ASSIGN_OR_RETURN(answer, connection.Receive(limit));
    } else {
      ASSIGN_OR_RETURN(const client::Arena::Lease lease,
                       arena_.Take(2 * count, 4096, std::bind_front(OpenRegion, std::ref(state))));
      const std::span<char> inward = lease.memory().first(lease.memory().size() / 2);
      const std::span<char> outward = lease.memory().subspan(inward.size());
      *request.mutable_windows()->mutable_input() = lease.region().SpanOf(inward);
      *request.mutable_windows()->mutable_output() = lease.region().SpanOf(outward);
      client::Windows windows(inward, outward, collector, copiers_, nullptr);
      windows.AddInput(x.bytes());
      RETURN_IF_ERROR(connection.Send(std::move(request), limit));
      absl::StatusOr<v1::ExchangeResponse> pumped = windows.Pump(connection, limit);
      if (!pumped.ok()) lease.Forfeit();
      ASSIGN_OR_RETURN(answer, std::move(pumped));
    }
    RETURN_IF_ERROR(client::FromFailure(answer.failure()));
    RETURN_IF_ERROR(collector.Begin(answer.run().outputs(0)).status());
    ASSIGN_OR_RETURN(const auto outputs, std::move(collector).Finish());
    const auto right = [&](float each) { return std::abs(each - gain) < 1e-4; };
    EXPECT_EQ(std::ranges::count_if(outputs[0].array.elements<float>(), right), count);
    return absl::OkStatus();
  }

  client::Arena arena_;
  ThreadPool copiers_{3};
};

TEST_P(ExchangeThreadsTest, CallsThatAreCutShortSpoilNoAnswerAndLeaveNothing) {
  // Protobuf builds its descriptors at their first use, under a lock that the sanitizer cannot see.
  for (const auto* file : {v1::ExchangeRequest::descriptor(), v1::Step::descriptor(),
                           v1::Array::descriptor(), v1::Report::descriptor()}) {
    ASSERT_NE(file, nullptr);
  }
  server::ServerState state{*runtime_, {}, "test"};
  state.authenticator = std::make_unique<server::Authenticator>(nullptr, false);
  state.replies = std::make_shared<server::ReplyBudget>(kGiB, 100);
  state.arrays = std::make_unique<ArrayStore>(ArrayStore::Limits(), 100);
  state.regions = std::make_unique<server::RegionServer>(*runtime_, server::RegionServer::Limits());
  state.calls = std::make_unique<server::CallRegistry>(1000, 1000, 1000, 100);
  state.local_socket = *server::LocalSocket::Start();
  {
    std::vector<std::jthread> threads(6);
    for (int seed = 0; seed < std::ssize(threads); ++seed)
      threads[seed] = std::jthread([&, seed] { Work(state, seed); });
  }
  EXPECT_GT(answers_, 600);
  for (int wait = 0; wait < 30'000 && !state.calls->counts().idle(); ++wait)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_TRUE(state.calls->counts().idle());
  EXPECT_EQ(runtime_->usage(0).reserved_bytes, 0);
}

INSTANTIATE_TEST_SUITE_P(, ExchangeThreadsTest, OnEachDevice::Kinds(), OnEachDevice::Name);

}  // namespace
}  // namespace gpulane
