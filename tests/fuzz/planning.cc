// Any bytes as a request, which is checked, planned and placed. One that is small is also run,
// whole or as a flow, so that the sanitizer sees whether the plan keeps its promises.
#include <future>
#include <iostream>

#include "absl/log/check.h"
#include "base/status_macros.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "gpu/device/cpu/cpu_device.h"
#include "gpu/flow/pipeline.h"
#include "server/codec/flow_codec.h"
#include "server/codec/parsed_size.h"
#include "server/codec/request_codec.h"
#include "tests/fuzz/request_maker.h"
#include "tests/fuzz/target.h"

namespace gpulane {
namespace {

constexpr int64_t kMaxRunBytes = 256 * kKiB;

std::vector<std::unique_ptr<Device>> OneCpuDevice() {
  std::vector<std::unique_ptr<Device>> devices;
  devices.push_back(NewCpuDevice(0, 8 * kMiB));
  return devices;
}

struct World {
  const std::unique_ptr<Runtime> runtime = *Runtime::Create(
      OneCpuDevice(), {.lanes = 1, .pinned_bytes = 8 * kMiB, .job = {.work = 5e6}});
  const std::vector<std::unique_ptr<Device>> devices = OneCpuDevice();
  ArrayStore arrays{{}, 100};
  const std::unique_ptr<server::RegionServer> regions =
      std::make_unique<server::RegionServer>(*runtime, server::RegionServer::Limits{.bytes = 0});
  const server::CallerResources resources{&arrays, regions.get()};
};

// Gives each input its elements, or else 1s, and counts down what each output was said to have.
struct Ends final : Source, Sink, Pipeline::Receiver {
  std::optional<Piece> Take(int64_t max_bytes) override {
    for (int port = 0; port < std::ssize(lengths); ++port) {
      const int64_t bytes = std::min(lengths[port], max_bytes);
      if (bytes == 0) continue;
      lengths[port] -= bytes;
      return Piece{port,
                   elements[port].empty() ? absl::Cord(std::string(bytes, 1)) : elements[port]};
    }
    return std::nullopt;
  }
  absl::StatusOr<char*> Begin(int, const ArraySpec& spec) override {
    owed += spec.bytes();
    return nullptr;
  }
  int64_t Room() override { return kGiB; }
  void Put(Piece piece) override { owed -= std::ssize(piece.bytes); }
  void Announce(int, const ArraySpec&) override {}
  void Emit(int, const absl::Cord&) override {}

  std::vector<absl::Cord> elements;
  std::vector<int64_t> lengths;
  int64_t owed = 0;
};

absl::StatusOr<Report> Run(World& world, Plan plan, std::shared_ptr<Source> source,
                           std::shared_ptr<Sink> sink) {
  std::promise<absl::StatusOr<Report>> ended;
  std::future<absl::StatusOr<Report>> outcome = ended.get_future();
  RETURN_IF_ERROR(
      world.runtime
          ->Submit({.plan = std::move(plan),
                    .source = std::move(source),
                    .sink = std::move(sink),
                    .done =
                        [ended = std::move(ended)](absl::StatusOr<Report> report) mutable {
                          ended.set_value(std::move(report));
                        }})
          .status());
  return outcome.get();
}

absl::Status RunWhole(World& world, const v1::RunRequest& request, server::Delivery delivery) {
  ASSIGN_OR_RETURN(server::DecodedRequest decoded,
                   server::DecodeRequest(request, world.resources, delivery));
  const auto ends = std::make_shared<Ends>();
  ends->elements = std::move(decoded.elements);
  for (const Plan::Port& input : decoded.plan.inputs)
    ends->lengths.push_back(decoded.plan.SpecOf(input).bytes());
  if (std::ranges::any_of(ends->lengths, [](int64_t bytes) { return bytes > kMaxRunBytes; })) {
    ASSIGN_OR_RETURN(const Placement placement, Place(decoded.plan, *world.devices[0]));
    CHECK_GE(placement.device_bytes, 0);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Report report, Run(world, std::move(decoded.plan), ends, ends));
  if (report.kept.empty()) CHECK_EQ(ends->owed, 0);
  return absl::OkStatus();
}

absl::Status RunBlock(World& world, const std::shared_ptr<Block>& block) {
  ASSIGN_OR_RETURN(std::optional<Plan> plan, block->Build());
  if (!plan) return absl::OkStatus();
  RETURN_IF_ERROR(Run(world, *std::move(plan), block, block).status());
  block->Deliver();
  return absl::OkStatus();
}

absl::Status RunFlow(World& world, const v1::RunRequest& request, RequestMaker& maker) {
  ASSIGN_OR_RETURN(FlowModel model,
                   server::DecodeFlow(request, world.resources, server::kDefaultMaxSteps));
  if (!model.unmeasured.empty()) {
    std::vector<int64_t> lengths;
    RETURN_IF_ERROR(RunBlock(world, BlockToMeasure(model, lengths)));
    ASSIGN_OR_RETURN(
        model, server::DecodeFlow(request, world.resources, server::kDefaultMaxSteps, lengths));
    CHECK(model.unmeasured.empty());
  }
  BlockSplitter splitter(model, model.BlockRows(8 * kMiB));
  for (int turn = 0; turn < 2; ++turn) {
    const int rows = maker.Below(6);
    for (const Plan::Port& stream : model.streams) {
      const int64_t bytes = rows * RowBytes(model.plan.SpecOf(stream));
      if (bytes > kMaxRunBytes) return absl::OkStatus();
      splitter.Append(stream.name, absl::Cord(std::string(bytes, 1))).IgnoreError();
    }
  }
  splitter.Close().IgnoreError();
  Ends ends;
  Pipeline pipeline(std::move(model), ends);
  while (const std::optional<BlockInput> input = splitter.Take()) {
    RETURN_IF_ERROR(RunBlock(world, pipeline.Next(*input)));
    if (input->last) break;
  }
  return absl::OkStatus();
}

absl::Status Try(std::span<const uint8_t> bytes) {
  static World& world = *new World;
  RequestMaker maker(bytes);
  const int way = maker.Below(8);
  v1::RunRequest request;
  if (way == 7) {
    google::protobuf::io::ArrayInputStream wire(bytes.data() + 1,
                                                static_cast<int>(bytes.size() - 1));
    RETURN_IF_ERROR(server::CheckParsedSize(wire, *request.GetDescriptor(), kMiB));
    if (!request.ParseFromArray(bytes.data() + 1, static_cast<int>(bytes.size() - 1)))
      return absl::OkStatus();
  } else {
    request = maker.Make(/*follows=*/way >= 3);
  }
  if (std::getenv("GPULANE_FUZZ_PRINT") != nullptr)
    std::cerr << "way " << way << "\n" << request.DebugString();
  if (way == 5 || way == 6) return RunFlow(world, request, maker);
  return RunWhole(world, request, way < 3 ? server::Delivery::kMessage : server::Delivery::kStream);
}

}  // namespace
}  // namespace gpulane

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::Status status = gpulane::Try({data, size});
  CHECK(status.ok() || absl::IsInvalidArgument(status) || absl::IsResourceExhausted(status) ||
        absl::IsOutOfRange(status) || absl::IsNotFound(status))
      << status;
  return 0;
}
