// Lets the Python benchmark time our kernels on its own device arrays, beside the peers and in the
// same process. A request is planned exactly as the daemon plans it.
#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "base/status_macros.h"
#include "gpu/device/discovery.h"
#include "gpu/runtime/job.h"
#include "server/codec/request_codec.h"

namespace gpulane {
namespace {

struct Measurement {
  double milliseconds;
  std::string_view algorithm;
};

absl::StatusOr<Device*> TheGpu() {
  // Never destroyed: at exit, CUDA may be gone first.
  static const auto& devices = *new auto(OpenDevices({.backend = Backend::kCuda, .ordinals = {0}}));
  RETURN_IF_ERROR(devices.status());
  return devices->front().get();
}

// The job's launches, with the caller's arrays in place of its inputs and outputs.
std::vector<Call> BindCalls(const Job& job, void* const* arrays) {
  std::vector<Call> calls(job.plan.kernels.size());
  for (int index = 0; index < std::ssize(calls); ++index) calls[index] = job.CallOf(index);
  for (const auto* ports : {&job.plan.inputs, &job.plan.outputs}) {
    for (const Plan::Port& port : *ports) {
      const auto rebind = [&](View& view) {
        if (view.data == job.AddressOf(port.value)) view.data = *arrays;
      };
      for (Call& call : calls) {
        std::ranges::for_each(call.operands, rebind);
        std::ranges::for_each(call.results, rebind);
      }
      ++arrays;
    }
  }
  return calls;
}

absl::StatusOr<Measurement> Measure(const v1::RunRequest& request, void* const* arrays,
                                    int repeats) {
  ASSIGN_OR_RETURN(Device* const device, TheGpu());
  ASSIGN_OR_RETURN(auto decoded, server::DecodeRequest(request, /*streamed=*/true));
  ASSIGN_OR_RETURN(Placement placement, Place(decoded.plan, *device));
  Job job({.plan = std::move(decoded.plan)}, std::move(placement), device->info());
  RETURN_IF_ERROR(job.Start(*device));
  ASSIGN_OR_RETURN(const std::unique_ptr<Lane> lane, device->NewLane());
  for (ValueId id = 0; id < std::ssize(job.plan.values); ++id) {
    const Plan::Value& value = job.plan.values[id];
    if (!value.constant || !value.used) continue;
    RETURN_IF_ERROR(lane->CopyIn(job.AddressOf(id), value.constant->data(), job.SizeOf(id)));
  }

  std::vector<Call> calls = BindCalls(job, arrays);
  const auto run = [&]() -> absl::Status {
    for (size_t index = 0; index < calls.size(); ++index) {
      const Plan::Kernel& kernel = job.plan.kernels[index];
      calls[index].part = {{0, kernel.cut.groups}, {0, kernel.cut.result_rows}};
      RETURN_IF_ERROR(lane->Launch(kernel.op, calls[index]));
    }
    return absl::OkStatus();
  };
  // The untimed run keeps the GPU busy while the others are queued.
  RETURN_IF_ERROR(run());
  ASSIGN_OR_RETURN(const auto begin, lane->Record());
  for (int i = 0; i < repeats; ++i) RETURN_IF_ERROR(run());
  ASSIGN_OR_RETURN(const auto end, lane->Record());
  RETURN_IF_ERROR(lane->Drain());
  ASSIGN_OR_RETURN(const double total, end->MillisecondsSince(*begin));
  return Measurement{total / repeats, job.report.steps.front().algorithm};
}

}  // namespace
}  // namespace gpulane

// `request` is a RunRequest whose inputs have no elements; `arrays` are their device addresses, and
// then the outputs'. Gives the milliseconds of one run and puts the algorithm's name in `text`, or
// gives -1 and puts the error there. `text` comes filled with zeros.
extern "C" double GpulaneMeasure(const char* request, int request_size, void* const* arrays,
                                 int repeats, char* text, int text_size) {
  gpulane::v1::RunRequest message;
  const absl::StatusOr<gpulane::Measurement> measured =
      message.ParseFromArray(request, request_size)
          ? gpulane::Measure(message, arrays, repeats)
          : absl::InvalidArgumentError("not a RunRequest");
  (measured.ok() ? measured->algorithm : measured.status().message()).copy(text, text_size - 1);
  return measured.ok() ? measured->milliseconds : -1;
}
