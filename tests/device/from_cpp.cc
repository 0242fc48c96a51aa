// Arrays on a device through the C++ client, against the daemon that GPULANE_SERVER names.
#include <dlfcn.h>

#include <cstdlib>
#include <numeric>
#include <vector>

#include "client/client.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace gpulane::client {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// As a program with kernels of its own would use the driver.
template <typename... Arguments>
void Driver(const char* name, Arguments... arguments) {
  void* function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
  ASSERT_EQ(reinterpret_cast<int (*)(Arguments...)>(function)(arguments...), 0) << name;
}

class DeviceArrayTest : public ::testing::Test {
 protected:
  void SetUp() override {
    void* context = nullptr;
    Driver("cuInit", 0U);
    Driver("cuDevicePrimaryCtxRetain", &context, 0);
    Driver("cuCtxPushCurrent_v2", context);
  }

  // The copy may still be queued when this returns.
  Array With(const std::vector<float>& values) {
    const Array array = *client_.AllocateOnDevice(v1::DTYPE_FLOAT32, {std::ssize(values)});
    Driver("cuMemcpyHtoD_v2", array.device_data(), values.data(), array.bytes().size());
    return array;
  }

  static std::vector<float> Read(const Array& array) {
    std::vector<float> values(array.count());
    Driver("cuMemcpyDtoH_v2", values.data(), array.device_data(), array.bytes().size());
    return values;
  }

  const Client client_ = *Client::Connect(std::getenv("GPULANE_SERVER"));
};

TEST_F(DeviceArrayTest, BeginsAsZeros) {
  EXPECT_THAT(Read(*client_.AllocateOnDevice(v1::DTYPE_FLOAT32, {1000})), Each(0));
}

TEST_F(DeviceArrayTest, NothingCrossesTheBus) {
  const Array keys = With({3, 1, 2});
  const Array into = With({9, 9, 9, 9});
  for (const Transport transport : {Transport::kAuto, Transport::kLocal, Transport::kExchange,
                                    Transport::kUnary, Transport::kStream}) {
    const auto reply = client_.Sort(keys, {}, {.transport = transport, .into = into});
    ASSERT_EQ(reply.status(), absl::OkStatus());
    ASSERT_TRUE(reply->result().on_device());
    EXPECT_EQ(reply->result().device_data(), into.device_data());
    EXPECT_THAT(Read(into), ElementsAre(1, 2, 3, 9));
    EXPECT_EQ(reply->report.timing().bytes_in() + reply->report.timing().bytes_out(), 0);
  }
}

TEST_F(DeviceArrayTest, MixesWithTheHostAndTheStore) {
  std::vector<float> values(3 << 20);
  std::iota(values.begin(), values.end(), 0.0F);
  const Array into = With(std::vector<float>(values.size()));
  ASSERT_EQ(client_.Increment(Array::Of(values), {}, {.into = into}).status(), absl::OkStatus());
  EXPECT_EQ(Read(into).back(), values.back() + 1);

  const auto on_host = client_.Increment(into.At(8, v1::DTYPE_FLOAT32, {2}));
  ASSERT_EQ(on_host.status(), absl::OkStatus());
  EXPECT_THAT(on_host->result().elements<float>(), ElementsAre(4, 5));

  const auto stored = client_.Put(into.At(0, v1::DTYPE_FLOAT32, {2}));
  ASSERT_EQ(stored.status(), absl::OkStatus());
  EXPECT_THAT(client_.Get(stored->handle())->elements<float>(), ElementsAre(1, 2));
  EXPECT_EQ(client_.Delete(stored->handle()), absl::OkStatus());
}

TEST_F(DeviceArrayTest, AResultThatDoesNotFitComesToTheHost) {
  const auto reply = client_.Increment(With({1, 2, 3}), {}, {.into = With({0})});
  ASSERT_EQ(reply.status(), absl::OkStatus());
  EXPECT_THAT(reply->result().elements<float>(), ElementsAre(2, 3, 4));
}

TEST_F(DeviceArrayTest, RefusesWhatCannotWork) {
  const Array x = With({1, 2, 3});
  EXPECT_THAT(client_.Increment(x, {}, {.into = x}).status().message(), HasSubstr("overlaps"));
  EXPECT_THAT(client_.Increment(x, {}, {.transport = Transport::kFlow}).status().message(),
              HasSubstr("takes no array on a device"));
  EXPECT_THAT(client_.AllocateOnDevice(v1::DTYPE_INT8, {1}, 7).status().message(),
              HasSubstr("device is 7"));
  EXPECT_THAT(client_.AllocateOnDevice(v1::DTYPE_INT8, {int64_t{1} << 37}).status().message(),
              HasSubstr("--stored-memory"));
}

}  // namespace
}  // namespace gpulane::client
