// The C++ client against a daemon in this process.
#include "client/client.h"

#include <array>
#include <latch>
#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <thread>

#include "absl/strings/cord.h"
#include "absl/time/clock.h"
#include "base/reason.h"
#include "client/fleet/addresses.h"
#include "client/rpc/revision.h"
#include "client/transport/flowing_inputs.h"
#include "gmock/gmock.h"
#include "server/process/daemon.h"
#include "server/security/peer.h"
#include "tests/unit/on_each_device.h"

namespace gpulane {
namespace {

using client::Array;
using client::Transport;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Those that have all of a job on the device at once.
constexpr std::array kWholeTransports = {Transport::kUnary,    Transport::kStream,
                                         Transport::kParallel, Transport::kShared,
                                         Transport::kLocal,    Transport::kExchange};

class ClientTest : public OnEachDevice {
 protected:
  // A daemon with messages of up to 2 MiB.
  client::Client Connect() {
    daemon_ = *server::Daemon::Start(*runtime_,
                                     {.listen = {"127.0.0.1:0"}, .max_message_bytes = 2 * kMiB});
    return client::Client::Connect(daemon_->addresses().front())->RetryingFor(absl::ZeroDuration());
  }

  std::unique_ptr<server::Daemon> daemon_;
};

TEST_P(ClientTest, TheEverydayCallsOnEachTransport) {
  const client::Client gpu = Connect();
  const Array x = Array::Of<float>({3, 1, 2});
  v1::Reduce sum;
  sum.set_op(v1::REDUCTION_SUM);
  for (const Transport transport : kWholeTransports) {
    const client::CallOptions options{.transport = transport};
    EXPECT_THAT(gpu.Increment(x, {}, options)->result().elements<float>(), ElementsAre(4, 2, 3));
    EXPECT_THAT(gpu.Convolve(x, Array::Of<double>({1, 2, 1}).AsWeak(), {}, options)
                    ->result()
                    .elements<float>(),
                ElementsAre(7, 7, 5));
    EXPECT_THAT(gpu.Sort(x, {}, options)->result().elements<float>(), ElementsAre(1, 2, 3));
    EXPECT_THAT(gpu.Reduce(x, sum, options)->result().elements<float>(), ElementsAre(6));
    EXPECT_THAT(gpu.Sort(Array(), {}, options)->result().shape(), ElementsAre(0));
    EXPECT_THAT(gpu.Reduce(x, {}, options).status().message(), HasSubstr("reduce.op is required"));
  }
  EXPECT_TRUE(*gpu.Healthy());
  EXPECT_EQ(gpu.ListDevices()->devices(0).usage().lanes(), 6);
}

TEST_P(ClientTest, CountsItsProgressAndCanBeStopped) {
  const client::Client gpu = Connect();
  const Array x = Array::Of(std::vector<float>(5'000'001));
  for (const Transport transport : {Transport::kStream, Transport::kParallel, Transport::kShared,
                                    Transport::kFlow, Transport::kLocal}) {
    client::Progress progress;
    std::stop_source source;
    const client::CallOptions options{
        .transport = transport, .stop = source.get_token(), .progress = &progress};
    ASSERT_TRUE(gpu.Increment(x, {}, options).ok());
    EXPECT_THAT((std::vector<int64_t>{progress.sent.done, progress.sent.total,
                                      progress.received.done, progress.received.total}),
                ::testing::Each(std::ssize(x.bytes())));
    source.request_stop();
    EXPECT_TRUE(absl::IsCancelled(gpu.Increment(x, {}, options).status()));
    EXPECT_THAT(gpu.ListArrays()->arrays(), ::testing::IsEmpty());
  }
}

TEST_P(ClientTest, StaysLocalWhenTheInputOrTheReplyIsLargerThanAMessage) {
  const client::Client gpu = Connect();
  const auto used = [&](int count, bool indices) {
    std::vector<int16_t> keys(count);
    std::iota(keys.begin(), keys.end(), 0);
    v1::Sort how;
    how.set_indices(indices);
    const client::Reply reply = *gpu.Sort(Array::Of(keys), how);
    std::ranges::sort(keys);
    EXPECT_TRUE(std::ranges::equal(reply.result().elements<int16_t>(), keys));
    return reply.transport;
  };
  EXPECT_EQ(used(400'000, false), Transport::kLocal);
  EXPECT_EQ(used(400'000, true), Transport::kLocal);
  EXPECT_EQ(used(3'000'000, false), Transport::kLocal);
}

TEST_P(ClientTest, TheResultsOfManyThreadsOutliveTheClientAndTheDaemon) {
  for (const Transport transport : {Transport::kLocal, Transport::kExchange}) {
    std::vector<std::vector<Array>> results(12);
    {
      const client::Client gpu = Connect();
      std::vector<std::jthread> threads(results.size());
      for (int thread = 0; thread < std::ssize(threads); ++thread) {
        threads[thread] = std::jthread([&, thread] {
          for (int count = 1; count < 400'000; count *= 3) {
            const Array x = Array::Of(std::vector<int32_t>(count, thread));
            results[thread].push_back(gpu.Increment(x, {}, {transport})->result());
          }
        });
      }
    }
    daemon_.reset();
    for (int thread = 0; thread < std::ssize(results); ++thread) {
      for (const Array& result : results[thread])
        EXPECT_EQ(std::ranges::count(result.elements<int32_t>(), thread + 1), result.shape()[0]);
    }
  }
}

TEST_P(ClientTest, SharedArraysAreReadAndWrittenInPlace) {
  const client::Client gpu = Connect();
  const Array x = *gpu.AllocateShared(v1::DTYPE_INT32, {50'000});
  std::iota(x.elements<int32_t>().rbegin(), x.elements<int32_t>().rend(), 0);
  const Array into = *gpu.AllocateShared(v1::DTYPE_INT32, {50'000});
  v1::Sort how;
  how.set_indices(true);
  const client::Reply reply = *gpu.Sort(x, how, {.into = into});
  EXPECT_EQ(reply.transport, Transport::kLocal);
  EXPECT_EQ(reply.result().bytes().data(), into.bytes().data());
  EXPECT_TRUE(std::ranges::equal(into.elements<int32_t>(), std::views::iota(0, 50'000)));
  // The indices did not fit.
  EXPECT_TRUE(
      std::ranges::equal(reply.outputs[1].array.elements<int64_t>(), x.elements<int32_t>()));
}

TEST_P(ClientTest, EveryTransportFillsTheCallersMemoryWithTheOutputsThatFit) {
  const client::Client gpu = Connect();
  client::Request request{.inputs = {{"x", Array::Of<int8_t>({3, 1, 2})}},
                          .steps = {v1::Step(), v1::Step(), v1::Step()},
                          .outputs = {"bytes", "sums", "more"}};
  request.steps[0].mutable_increment();
  request.steps[1].mutable_scan();
  request.steps[2].mutable_increment();
  for (int i = 0; i < 3; ++i) request.steps[i].add_outputs(request.outputs[i]);
  for (const Transport transport :
       {Transport::kUnary, Transport::kStream, Transport::kParallel, Transport::kShared,
        Transport::kFlow, Transport::kLocal, Transport::kExchange}) {
    const Array into = Array::Of(std::vector<int64_t>(5, -1));
    const absl::StatusOr<client::Reply> reply =
        gpu.Run(request, {.transport = transport, .into = into});
    ASSERT_EQ(reply.status(), absl::OkStatus());
    EXPECT_EQ(reply->result().bytes().data(), into.bytes().data());
    EXPECT_THAT(reply->result().elements<int8_t>(), ElementsAre(4, 2, 3));
    EXPECT_THAT(into.elements<int64_t>(), ElementsAre(testing::_, 4, 6, 9, -1));
    EXPECT_THAT(reply->outputs[2].array.elements<int64_t>(), ElementsAre(5, 7, 10));
  }
  EXPECT_EQ(gpu.Run(request, {.into = request.inputs[0].array}).status(),
            absl::InvalidArgumentError("`into` overlaps the input \"x\""));
}

TEST_P(ClientTest, StoredArraysStayBetweenCalls) {
  const client::Client gpu = Connect();
  client::Request request{
      .inputs = {{.name = "x", .handle = gpu.Put(Array::Of<float>({3, 1, 2}))->handle()}},
      .steps = {v1::Step()}};
  request.steps[0].mutable_sort();
  const std::string sorted = gpu.Run(request, {.store = true})->outputs[0].handle;
  EXPECT_EQ(gpu.Delete(request.inputs[0].handle), absl::OkStatus());
  EXPECT_THAT(gpu.Get(sorted)->elements<float>(), ElementsAre(1, 2, 3));
  EXPECT_EQ(gpu.ListArrays()->arrays_size(), 1);
  EXPECT_TRUE(absl::IsNotFound(gpu.Run(request).status()));
}

TEST_P(ClientTest, GivesUpAtItsTimeout) {
  const client::Client gpu = Connect();
  const auto released = std::make_shared<std::latch>(1);
  watch_.before = [released](std::string_view call) {
    if (call != "Choose") released->wait();
    return absl::OkStatus();
  };
  for (const Transport transport :
       {Transport::kUnary, Transport::kStream, Transport::kLocal, Transport::kExchange}) {
    const Array x = Array::Of(std::vector<float>(400'000));
    EXPECT_TRUE(absl::IsDeadlineExceeded(
        gpu.Increment(x, {}, {transport, absl::Milliseconds(50)}).status()));
  }
  released->count_down();
}

TEST_P(ClientTest, ADeviceFaultIsUnavailableAndReported) {
  const client::Client gpu = Connect();
  watch_.before = [](std::string_view call) {
    return call == "Launch" ? Unavailable(kDeviceFault, "broken") : absl::OkStatus();
  };
  absl::Status fault = absl::UnavailableError("broken");
  fault.SetPayload("gpulane-reason", absl::Cord("device-fault"));
  EXPECT_EQ(gpu.Increment(Array::Of<float>({1})).status(), fault);
  EXPECT_EQ(daemon_->fault().message(), "broken");
  EXPECT_FALSE(*gpu.Healthy());
  EXPECT_EQ(gpu.ListDevices().status(), fault);
}

TEST_P(ClientTest, SeveralDaemonsShareTheCallsAndOneKeepsTheArrays) {
  std::map<std::string, std::unique_ptr<server::Daemon>> daemons;
  std::string addresses;
  for (int i = 0; i < 2; ++i) {
    const std::string id = Connect().ListDevices()->daemon_id();
    addresses += "," + daemon_->addresses().front();
    daemons[id] = std::move(daemon_);
  }
  const client::Client gpu = client::Client::Connect(addresses)->RetryingFor(absl::Seconds(1));
  const Array x = Array::Of(std::vector<int32_t>(10'000, 1));
  const std::string home = gpu.ListDevices()->daemon_id();
  const std::string handle = gpu.Put(x)->handle();
  const Array shared = *gpu.AllocateShared(x.dtype(), x.shape());
  client::Request on_stored{.inputs = {{.name = "x", .handle = handle}}, .steps = {v1::Step()}};
  on_stored.steps[0].mutable_increment();
  std::set<std::string> ran;
  for (int i = 0; i < 2; ++i) {
    ran.insert(gpu.Increment(x, {}, {.transport = Transport::kParallel})->report.daemon_id());
    EXPECT_EQ(gpu.Run(on_stored)->report.daemon_id(), home);
    EXPECT_EQ(gpu.Increment(shared)->report.daemon_id(), home);
    EXPECT_EQ(gpu.Increment(x, {}, {.store = true})->report.daemon_id(), home);
  }
  EXPECT_EQ(ran.size(), 2);

  daemons.erase(home);
  const absl::Status lost = gpu.Run(on_stored).status();
  EXPECT_TRUE(absl::IsNotFound(lost));
  EXPECT_THAT(lost.message(), HasSubstr("lost the stored array " + handle));
  EXPECT_EQ(gpu.Increment(shared)->result().elements<int32_t>().back(), 1);
  EXPECT_EQ(gpu.Get(gpu.Put(x)->handle())->elements<int32_t>().back(), 1);
  EXPECT_TRUE(*gpu.Healthy());
}

TEST_P(ClientTest, AFailureAtEachDeviceCallOfEachTransportIsAnErrorAndLeaksNothing) {
  const client::Client gpu = Connect();
  // A tiny job; and a chain with a constant, scratch memory, and a length that depends on the data.
  client::Request tiny{.inputs = {{"x", Array::Of<int32_t>({4})}}, .steps = {v1::Step()}};
  tiny.steps[0].mutable_increment();
  client::Request chain{.inputs = {{"x", Array::Of(std::vector<int32_t>(300'000, 2))}},
                        .steps = std::vector<v1::Step>(3)};
  chain.steps[0].mutable_convolve()->mutable_mask()->add_values(2);
  chain.steps[1].mutable_unique();
  chain.steps[2].mutable_increment();

  const auto left = std::make_shared<std::atomic<int>>(-1);
  const auto hit = std::make_shared<std::atomic<const char*>>();
  watch_.before = [left, hit](std::string_view call) {
    if ((*left)-- != 0) return absl::OkStatus();
    *hit = call.data();
    return Unavailable(kOutOfMemory, "injected");
  };
  const auto idle = [&] {
    const v1::ListDevicesResponse state = *gpu.ListDevices();
    const v1::DeviceUsage& usage = state.devices(0).usage();
    return watch_.buffers == 0 && watch_.busy_lanes == 0 && usage.memory_reserved_bytes() == 0 &&
           usage.stored_bytes() == 0 && usage.pinned_in_use_bytes() == 0 &&
           usage.lanes_in_use() + usage.jobs_running() + usage.jobs_queued() == 0;
  };

  std::set<std::string> failed;
  const auto try_each = [&](const client::Request& request, Transport transport) {
    for (int index = 0;; ++index) {
      *hit = nullptr;
      *left = index;
      const absl::StatusOr<client::Reply> reply =
          gpu.Run(request, {.transport = transport, .timeline = true});
      *left = -1;
      for (int wait = 0; wait < 30'000 && !idle(); ++wait) absl::SleepFor(absl::Milliseconds(1));
      ASSERT_TRUE(idle()) << "after call " << index;
      if (*hit == nullptr) {
        ASSERT_EQ(reply.status(), absl::OkStatus());
        EXPECT_EQ(reply->result().bytes()[0], 5);
        return;
      }
      ASSERT_THAT(reply.status().message(), HasSubstr("injected")) << *hit << ", call " << index;
      failed.insert(hit->load());
    }
  };
  // Its region outlasts the calls, and a refusal of that is remembered for a while.
  ASSERT_TRUE(gpu.Run(chain, {Transport::kLocal}).ok());
  try_each(tiny, Transport::kUnary);
  try_each(tiny, Transport::kLocal);
  try_each(tiny, Transport::kFlow);
  for (const Transport transport : kWholeTransports) try_each(chain, transport);
  EXPECT_THAT(failed,
              ElementsAre("After", "Allocate", "Choose", "CopyIn", "CopyOut", "Drain", "Launch",
                          "MillisecondsSince", "Pin", "Record", "Timestamp", "Wait"));
  EXPECT_EQ(watch_.freed_early, 0);
}

TEST(RevisionTest, NestedMessagesCount) {
  v1::Step step;
  v1::Stft& stft = *step.mutable_stft();
  stft.mutable_segments()->mutable_window()->set_dtype(v1::DTYPE_FLOAT32);
  EXPECT_EQ(client::Requirement::Of(step).feature, "Step.stft");
  EXPECT_EQ(client::Requirement::Of(stft).revision, 1);
  stft.mutable_segments()->mutable_window()->set_dtype(v1::DTYPE_FLOAT16);
  EXPECT_EQ(client::Requirement::Of(stft).feature, "DTYPE_FLOAT16");
}

TEST(FlowingInputsTest, AStepsParametersNeverFlowHoweverLarge) {
  std::vector<v1::Step> steps(5);
  steps[0].mutable_convolve()->add_factors()->set_ref("large");
  steps[1].mutable_resample()->mutable_taps()->set_ref("large");
  steps[2].mutable_iir()->mutable_state()->set_ref("large");
  steps[3].mutable_stft()->mutable_segments()->mutable_window()->set_ref("large");
  steps[4].mutable_welch()->mutable_segments()->mutable_window()->set_ref("large");
  for (const v1::Step& step : steps) {
    const client::Request request{
        .inputs = {{"signal", Array::Of<float>({1, 2})}, {"large", Array::Of<float>({1, 2, 3})}},
        .steps = {step}};
    EXPECT_THAT(*client::ChooseFlowingInputs(request), ElementsAre(ElementsAre(0)));
  }
}

TEST(PeerTest, OnlyLoopbackAndUnixSocketsAreThisHost) {
  for (const char* peer :
       {"ipv4:127.0.0.1:5", "ipv4:127.9.9.9:5", "ipv6:%5B::1%5D:5", "unix:", "unix:/run/x"})
    EXPECT_TRUE(server::Peer{.address = peer}.IsOnThisHost()) << peer;
  for (const char* peer : {"ipv4:192.0.2.1:5", "ipv4:128.0.0.1:5", "ipv6:%5B2001:db8::1%5D:5",
                           "ipv6:%5B::11%5D:5", ""})
    EXPECT_FALSE(server::Peer{.address = peer}.IsOnThisHost()) << peer;
}

TEST(AddressTest, OnlyThoseOfThisHostAreLocal) {
  for (const char* name : {"127.0.1.1:5", "localhost:5", "unix:/run/x"})
    EXPECT_TRUE(client::LookUp(name).front().local) << name;
  for (const char* name : {"192.0.2.1:5", "[2001:db8::1]:5"})
    EXPECT_FALSE(client::LookUp(name).front().local) << name;
}

INSTANTIATE_TEST_SUITE_P(, ClientTest, OnEachDevice::Kinds(), OnEachDevice::Name);

}  // namespace
}  // namespace gpulane
