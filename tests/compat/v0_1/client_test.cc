// A program written for the C++ client of 0.1. It runs the daemon that GPULANED names.
#include "client/client.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "client/array.h"
#include "client/credentials.h"
#include "client/flow.h"
#include "client/private_daemon.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

// Outside gpulane's namespaces, as a user's code is.
namespace {

namespace client = gpulane::client;
namespace v1 = gpulane::v1;

using client::Array;
using client::CallOptions;
using client::Client;
using client::Credentials;
using client::Dtype;
using client::Flow;
using client::NamedArray;
using client::PrivateDaemon;
using client::Progress;
using client::Reply;
using client::Request;
using client::Shape;
using client::Transport;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr absl::Duration kTimeout = absl::Seconds(120);
// Large enough to travel apart from the request's header.
constexpr int kLong = 100'000;

// A failed StatusOr throws from value(), which fails the test with its status.

template <typename T>
std::vector<T> Values(const Array& array) {
  EXPECT_EQ(array.dtype(), client::DtypeOf<T>());
  if (array.dtype() != client::DtypeOf<T>()) return {};
  const std::span<const T> elements = array.elements<const T>();
  return std::vector<T>(elements.begin(), elements.end());
}

template <typename T>
std::vector<T> Values(const absl::StatusOr<Reply>& reply) {
  return Values<T>(reply.value().result());
}

std::vector<int32_t> CountingFrom(int32_t first) {
  std::vector<int32_t> values(kLong);
  std::iota(values.begin(), values.end(), first);
  return values;
}

v1::Reduce Sum() {
  v1::Reduce how;
  how.set_op(v1::REDUCTION_SUM);
  return how;
}

std::string DaemonProgram() {
  const char* path = std::getenv("GPULANED");
  return path != nullptr ? path : "";
}

// These are never called, because they would use the default address.
static_assert(std::is_same_v<decltype(Client::Connect()), absl::StatusOr<Client>>);
static_assert(gpulane::kDefaultAddress == "127.0.0.1:7450");

static_assert(std::is_same_v<Dtype, v1::Dtype>);
static_assert(std::is_same_v<Shape, std::vector<int64_t>>);
static_assert(std::is_copy_constructible_v<Client> && std::is_copy_assignable_v<Client>);

template <typename T>
void CheckType(Dtype dtype, const std::string& name) {
  SCOPED_TRACE(name);
  constexpr Dtype kOfType = client::DtypeOf<T>();
  EXPECT_EQ(kOfType, dtype);
  EXPECT_EQ(client::SizeOf(dtype), static_cast<int>(sizeof(T)));
  EXPECT_EQ(client::NameOf(dtype), name);
  EXPECT_EQ(client::ParseDtype(name).value(), dtype);
  EXPECT_EQ(client::BytesFor(dtype, {2, 3}).value(), static_cast<int64_t>(6 * sizeof(T)));
  const bool same = client::Dispatch(dtype, []<typename U>() { return std::is_same_v<U, T>; });
  EXPECT_TRUE(same);

  // A visitor of 0.1 may do with its type whatever can be done with a real number.
  const Array array = Array::Allocate(dtype, {1}).value();
  array.elements<T>()[0] = T{1};
  const double largest = client::Dispatch(dtype, [&]<typename U>() {
    const std::span<U> elements = array.elements<U>();
    return static_cast<double>(*std::max_element(elements.begin(), elements.end()));
  });
  EXPECT_EQ(largest, 1.0);
}

TEST(ArrayTest, Types) {
  CheckType<bool>(v1::DTYPE_BOOL, "bool");
  CheckType<int8_t>(v1::DTYPE_INT8, "int8");
  CheckType<int16_t>(v1::DTYPE_INT16, "int16");
  CheckType<int32_t>(v1::DTYPE_INT32, "int32");
  CheckType<int64_t>(v1::DTYPE_INT64, "int64");
  CheckType<uint8_t>(v1::DTYPE_UINT8, "uint8");
  CheckType<uint16_t>(v1::DTYPE_UINT16, "uint16");
  CheckType<uint32_t>(v1::DTYPE_UINT32, "uint32");
  CheckType<uint64_t>(v1::DTYPE_UINT64, "uint64");
  CheckType<float>(v1::DTYPE_FLOAT32, "float32");
  CheckType<double>(v1::DTYPE_FLOAT64, "float64");
  static_assert(client::Dispatch(v1::DTYPE_INT16, []<typename U>() { return sizeof(U); }) == 2);
}

TEST(ArrayTest, Members) {
  const Array empty;
  EXPECT_EQ(empty.dtype(), v1::DTYPE_FLOAT64);
  EXPECT_THAT(empty.shape(), ElementsAre(0));

  const Array row = Array::Of<float>({1, 2, 3, 4, 5, 6});
  const Array table = row.Reshaped({2, 3});
  const Shape& shape = table.shape();
  EXPECT_THAT(shape, ElementsAre(2, 3));
  EXPECT_EQ(table.rank(), 2);
  EXPECT_EQ(table.count(), 6);
  EXPECT_EQ(table.ToString(), "float32[2, 3]");
  const std::span<char> bytes = table.bytes();
  EXPECT_EQ(std::ssize(bytes), 24);
  EXPECT_FALSE(table.weak());
  EXPECT_TRUE(table.AsWeak().weak());
  // Copies share their elements.
  table.elements<float>()[0] = 9;
  EXPECT_THAT(Values<float>(row), ElementsAre(9, 2, 3, 4, 5, 6));

  const auto owner = std::make_shared<int32_t>(7);
  const Array wrapped =
      Array::Wrap(v1::DTYPE_INT32, {}, {owner, reinterpret_cast<char*>(owner.get())});
  *owner = 8;
  EXPECT_THAT(Values<int32_t>(wrapped), ElementsAre(8));
}

TEST(TimingTest, AddTransfers) {
  v1::Timing part;
  part.set_copy_in_ms(1.5);
  part.set_bytes_out(10);
  v1::Timing total = part;
  client::AddTransfers(part, total);
  EXPECT_EQ(total.copy_in_ms(), 3.0);
  EXPECT_EQ(total.bytes_out(), 20);
}

class ClientTest : public testing::Test {
 protected:
  void SetUp() override { daemon_ = PrivateDaemon::Start(DaemonProgram()).value(); }

  const Client& gpu() const { return daemon_->client(); }

 private:
  std::unique_ptr<PrivateDaemon> daemon_;
};

TEST_F(ClientTest, CallsWithDefaultArguments) {
  const Array x = Array::Of<int32_t>({3, 1, 2});
  EXPECT_THAT(Values<int32_t>(gpu().Increment(x)), ElementsAre(4, 2, 3));
  EXPECT_THAT(Values<int64_t>(gpu().Convolve(x, Array::Of<int8_t>({1, 2, 1}))),
              ElementsAre(7, 7, 5));
  EXPECT_THAT(Values<int32_t>(gpu().Sort(x)), ElementsAre(1, 2, 3));
  EXPECT_THAT(Values<int64_t>(gpu().Reduce(x, Sum())), ElementsAre(6));
  EXPECT_THAT(Values<double>(gpu().Sort(Array())), IsEmpty());
}

TEST_F(ClientTest, CallsWithSettings) {
  const Array x = Array::Of<float>({3, 1, 2});
  v1::Increment increment;
  increment.set_by(0.5);
  EXPECT_THAT(Values<float>(gpu().Increment(x, increment)), ElementsAre(3.5F, 1.5F, 2.5F));

  v1::Convolve convolve;
  convolve.set_mode(v1::MODE_FULL);
  const Array mask = Array::Of<double>({1, 2});
  EXPECT_THAT(Values<double>(gpu().Convolve(x, mask, convolve)), ElementsAre(3, 7, 4, 4));
  EXPECT_THAT(Values<float>(gpu().Convolve(x, mask.AsWeak(), convolve)), ElementsAre(3, 7, 4, 4));

  v1::Sort sort;
  sort.set_descending(true);
  sort.set_indices(true);
  const Reply sorted = gpu().Sort(x, sort).value();
  ASSERT_EQ(std::ssize(sorted.outputs), 2);
  EXPECT_THAT(Values<float>(sorted.result()), ElementsAre(3, 2, 1));
  EXPECT_EQ(sorted.outputs[1].name, "indices");
  EXPECT_THAT(Values<int64_t>(sorted.outputs[1].array), ElementsAre(0, 2, 1));
}

TEST_F(ClientTest, ForcedTransports) {
  const Array x = Array::Of(CountingFrom(0));
  const int64_t total = int64_t{kLong} * (kLong - 1) / 2;
  for (const Transport transport : {Transport::kUnary, Transport::kStream, Transport::kParallel,
                                    Transport::kShared, Transport::kFlow}) {
    SCOPED_TRACE(static_cast<int>(transport));
    const Array into = Array::Allocate(v1::DTYPE_INT32, {kLong}).value();
    const Reply reply = gpu().Increment(x, {}, {.transport = transport, .into = into}).value();
    EXPECT_EQ(reply.transport, transport);
    EXPECT_EQ(Values<int32_t>(reply.result()), CountingFrom(1));
    EXPECT_EQ(Values<int32_t>(into), CountingFrom(1));

    const CallOptions options = {transport, kTimeout};
    EXPECT_THAT(Values<int64_t>(gpu().Reduce(x, Sum(), options)), ElementsAre(total));
    const Array small = Array::Of<int32_t>({3, 1, 2});
    EXPECT_THAT(Values<int64_t>(gpu().Convolve(small, small, {}, options)), ElementsAre(6, 13, 4));
  }
}

TEST_F(ClientTest, EveryOptionByNameAndByPosition) {
  const Array x = Array::Of(CountingFrom(0));
  const Array into = Array::Allocate(v1::DTYPE_INT32, {kLong}).value();
  const std::stop_source source;
  Progress first;
  Progress second;
  const CallOptions named = {.transport = Transport::kStream,
                             .timeout = kTimeout,
                             .device = 0,
                             .timeline = true,
                             .store = false,
                             .expiry = absl::ZeroDuration(),
                             .into = into,
                             .stop = source.get_token(),
                             .progress = &first};
  const CallOptions positional = {
      Transport::kStream, kTimeout, 0, true, false, absl::ZeroDuration(), into,
      source.get_token(), &second};
  for (const CallOptions& options : {named, positional}) {
    std::ranges::fill(into.elements<int32_t>(), -1);
    const Reply reply = gpu().Sort(x, {}, options).value();
    EXPECT_EQ(reply.transport, Transport::kStream);
    EXPECT_GT(reply.report.timeline_size(), 0);
    EXPECT_EQ(Values<int32_t>(into), CountingFrom(0));
    const auto& [sent, received] = *options.progress;
    const Progress::Bytes& counted = received;
    const auto& [done, total] = counted;
    const std::vector<int64_t> counts = {sent.done.load(), sent.total.load(), done.load(),
                                         total.load()};
    EXPECT_THAT(counts, Each(std::ssize(x.bytes())));
  }
  EXPECT_EQ(CallOptions().transport, Transport::kAuto);
}

TEST_F(ClientTest, RunTakesSeveralStepsInputsAndOutputs) {
  std::vector<v1::Step> steps(2);
  steps[0].mutable_transform()->set_function(v1::FUNCTION_MULTIPLY);
  steps[0].mutable_transform()->add_operands()->set_ref("y");
  steps[0].add_outputs("products");
  *steps[1].mutable_reduce() = Sum();
  steps[1].add_outputs("total");
  const NamedArray x = {"x", Array::Of<float>({3, 1, 2}), ""};
  const NamedArray y = {.name = "y", .array = Array::Of<float>({1, 2, 3})};
  const Request named = {.inputs = {x, y}, .steps = steps, .outputs = {"total", "products"}};
  const auto& [inputs, same_steps, wanted] = named;
  const Request positional = {inputs, same_steps, wanted};

  const auto [outputs, report, transport] =
      gpu().Run(positional, {.transport = Transport::kUnary}).value();
  EXPECT_EQ(transport, Transport::kUnary);
  ASSERT_EQ(std::ssize(outputs), 2);
  const auto& [name, array, handle] = outputs[1];
  EXPECT_EQ(name, "products");
  EXPECT_THAT(Values<float>(array), ElementsAre(3, 2, 6));
  EXPECT_EQ(handle, "");
  ASSERT_EQ(report.steps_size(), 2);
  EXPECT_EQ(report.steps(1).operation(), "reduce");
  EXPECT_THAT(Values<float>(gpu().Run(named)), ElementsAre(11));

  // As a program's own tests build them.
  const Reply by_position = {outputs, report, transport};
  const Reply by_name = {.outputs = outputs, .report = report, .transport = transport};
  EXPECT_THAT(Values<float>(by_position.result()), ElementsAre(11));
  EXPECT_THAT(Values<float>(by_name.result()), ElementsAre(11));
}

TEST_F(ClientTest, StoredArrays) {
  const v1::StoredArray stored = gpu().Put(Array::Of<float>({3, 1, 2})).value();
  EXPECT_EQ(stored.dtype(), v1::DTYPE_FLOAT32);
  Request request = {.inputs = {{.name = "x", .handle = stored.handle()}}, .steps = {v1::Step()}};
  request.steps[0].mutable_sort();
  const Reply reply = gpu().Run(request, {.store = true, .expiry = absl::Minutes(5)}).value();
  EXPECT_THAT(reply.result().shape(), ElementsAre(3));
  const std::string& sorted = reply.outputs[0].handle;
  EXPECT_THAT(Values<float>(gpu().Get(sorted).value()), ElementsAre(1, 2, 3));

  EXPECT_EQ(gpu().ListArrays().value().arrays_size(), 2);
  const v1::ListArraysResponse one = gpu().ListArrays(sorted, kTimeout).value();
  ASSERT_EQ(one.arrays_size(), 1);
  EXPECT_EQ(one.arrays(0).expiry_seconds(), 300.0);
  EXPECT_EQ(gpu().Delete(stored.handle()), absl::OkStatus());
  EXPECT_EQ(gpu().ListArrays(sorted).value().arrays_size(), 1);
  EXPECT_EQ(gpu().Delete(sorted, kTimeout), absl::OkStatus());
  EXPECT_EQ(gpu().ListArrays().value().arrays_size(), 0);

  for (const Transport transport : {Transport::kStream, Transport::kParallel, Transport::kShared}) {
    const CallOptions options = {.transport = transport};
    const v1::StoredArray put = gpu().Put(Array::Of(CountingFrom(0)), options).value();
    EXPECT_EQ(Values<int32_t>(gpu().Get(put.handle(), options).value()), CountingFrom(0));
  }
}

TEST_F(ClientTest, SharedArrays) {
  const Array x = gpu().AllocateShared(v1::DTYPE_INT32, {kLong}).value();
  const Array into = gpu().AllocateShared(v1::DTYPE_INT32, {kLong}, kTimeout).value();
  EXPECT_EQ(Values<int32_t>(x), std::vector<int32_t>(kLong));
  std::ranges::copy(CountingFrom(0), x.elements<int32_t>().begin());
  const Reply reply =
      gpu().Increment(x, {}, {.transport = Transport::kShared, .into = into}).value();
  EXPECT_EQ(reply.transport, Transport::kShared);
  EXPECT_TRUE(reply.result().bytes().data() == into.bytes().data());
  EXPECT_EQ(Values<int32_t>(into), CountingFrom(1));
  EXPECT_EQ(Values<int32_t>(gpu().Sort(x, {}, {.into = into})), CountingFrom(0));
  EXPECT_EQ(Values<int32_t>(into), CountingFrom(0));
}

TEST_F(ClientTest, DevicesAndHealth) {
  const Client patient = gpu().RetryingFor(2 * client::kDefaultRetryFor);
  EXPECT_TRUE(patient.Healthy().value());
  EXPECT_TRUE(patient.Healthy(kTimeout).value());
  EXPECT_GT(patient.ListDevices().value().devices_size(), 0);
  const v1::ListDevicesResponse devices = patient.ListDevices(kTimeout).value();
  const Reply reply = patient.Increment(Array::Of<float>({1})).value();
  EXPECT_EQ(reply.report.daemon_id(), devices.daemon_id());
}

// The running totals of a signal, and its sum.
Request Totals() {
  Request request = {.inputs = {{"x", Array::Of(std::vector<int64_t>())}},
                     .steps = std::vector<v1::Step>(2),
                     .outputs = {"running", "total"}};
  request.steps[0].mutable_scan();
  request.steps[0].add_outputs("running");
  request.steps[1].set_input("x");
  *request.steps[1].mutable_reduce() = Sum();
  request.steps[1].add_outputs("total");
  return request;
}

TEST_F(ClientTest, AFlowIsReadWhileItIsWritten) {
  Flow flow(gpu(), Totals(), {.timeout = kTimeout});
  const Array first = Array::Of<int64_t>({1, 2});
  const Array second = Array::Of<int64_t>({3});
  std::jthread writer([&] {
    EXPECT_EQ(flow.Write(first), absl::OkStatus());
    EXPECT_EQ(flow.Write(second, "x"), absl::OkStatus());
    flow.Close();
  });
  std::vector<int64_t> running;
  Flow::Part whole = {.name = "", .array = Array(), .flows = true};
  while (const std::optional<Flow::Part> part = flow.Read()) {
    const auto& [name, array, flows] = *part;
    if (flows) {
      EXPECT_EQ(name, "running");
      const std::vector<int64_t> rows = Values<int64_t>(array);
      running.insert(running.end(), rows.begin(), rows.end());
    } else {
      whole = Flow::Part{name, array, flows};
    }
  }
  writer.join();
  EXPECT_THAT(running, ElementsAre(1, 3, 6));
  EXPECT_EQ(whole.name, "total");
  EXPECT_THAT(Values<int64_t>(whole.array), ElementsAre(6));
  const v1::Report report = flow.Finish().value();
  EXPECT_EQ(report.steps_size(), 2);
}

TEST_F(ClientTest, CallsCanBeCancelled) {
  Flow flow(gpu(), Totals());
  flow.Cancel();
  EXPECT_FALSE(flow.Read().has_value());
  EXPECT_EQ(flow.Finish().status().code(), absl::StatusCode::kCancelled);

  std::stop_source source;
  source.request_stop();
  const CallOptions options = {.transport = Transport::kStream, .stop = source.get_token()};
  EXPECT_EQ(gpu().Sort(Array::Of(CountingFrom(0)), {}, options).status().code(),
            absl::StatusCode::kCancelled);
}

// A daemon with an address, which a private one does not tell, and which needs a token.
class ConnectTest : public testing::Test {
 protected:
  static constexpr const char* kToken = "0123456789abcdef0123";

  void SetUp() override {
    // A socket's path has to be short.
    std::string folder = "/tmp/gpulane-XXXXXX";
    ASSERT_TRUE(mkdtemp(folder.data()) != nullptr);
    folder_ = folder;
    address_ = "unix:" + folder + "/socket";
    const std::string program = DaemonProgram();
    const std::string tokens = folder + "/tokens";
    std::ofstream(tokens) << "ada " << kToken << "\n";
    process_ = fork();
    if (process_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      execl(program.c_str(), program.c_str(), "--listen", address_.c_str(), "--token-file",
            tokens.c_str(), "--pinned-memory", "32MiB", nullptr);
      _exit(127);
    }
    ASSERT_GT(process_, 0);
    const absl::Time deadline = absl::Now() + kTimeout;
    while (!Client::Connect(address_).ok()) {
      ASSERT_LT(absl::Now(), deadline);
      absl::SleepFor(absl::Milliseconds(20));
    }
  }

  void TearDown() override {
    if (process_ > 0 && kill(process_, SIGKILL) == 0) waitpid(process_, nullptr, 0);
    if (!folder_.empty()) std::filesystem::remove_all(folder_);
  }

  const std::string& address() const { return address_; }

 private:
  std::string folder_;
  std::string address_;
  pid_t process_ = 0;
};

TEST_F(ConnectTest, EveryOverload) {
  // Health checks need no token.
  EXPECT_TRUE(Client::Connect(address()).value().Healthy().value());
  EXPECT_TRUE(Client::Connect(address(), kTimeout).value().Healthy().value());

  // A Unix socket does without TLS.
  const Credentials named = {.tls = true,
                             .ca_file = "",
                             .certificate_file = "",
                             .key_file = "",
                             .server_name = "daemon.test",
                             .token = kToken,
                             .insecure = true};
  const Credentials positional = {false, "", "", "", "", kToken, false};
  for (const absl::StatusOr<Client>& gpu :
       {Client::Connect(address(), named), Client::Connect(address(), positional, kTimeout),
        Client::Connect(address(), {.token = kToken})}) {
    EXPECT_THAT(Values<float>(gpu.value().Increment(Array::Of<float>({1}))), ElementsAre(2));
  }
}

}  // namespace
