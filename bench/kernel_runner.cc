// Lets the Python benchmark time our kernels on its own arrays, beside the peers and in the
// same process. A request is planned exactly as the daemon plans it.
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/status_macros.h"
#include "gpu/device/discovery.h"
#include "gpu/exec/job.h"
#include "server/codec/request_codec.h"

namespace gpulane {
namespace {

struct Measurement {
  double milliseconds;
  std::string algorithm;
  int64_t count;
};

template <Backend kBackend>
absl::StatusOr<Device*> TheDevice() {
  // Never destroyed: at exit, CUDA may be gone first.
  static const auto& devices = *new auto(OpenDevices({.backend = kBackend, .ordinals = {0}}));
  RETURN_IF_ERROR(devices.status());
  return devices->front().get();
}

// Queues each kernel whole. As in the daemon, a counted one is waited for, to learn its length.
absl::Status LaunchAll(Job& job, Lane& lane, int64_t* pinned) {
  for (int index = 0; index < std::ssize(job.plan.kernels); ++index) {
    const Plan::Kernel& kernel = job.plan.kernels[index];
    KernelArgs args = job.ArgsOf(index);
    args.part = {{0, kernel.cut.groups}, {0, kernel.cut.result_rows}};
    RETURN_IF_ERROR(lane.Launch(kernel.op, args));
    if (!kernel.length) continue;
    RETURN_IF_ERROR(lane.CopyOut(pinned, job.AddressOf(*kernel.length), sizeof *pinned));
    RETURN_IF_ERROR(lane.Drain());
    RETURN_IF_ERROR(job.SetLength(index, *pinned));
  }
  return absl::OkStatus();
}

absl::StatusOr<Measurement> Measure(const v1::RunRequest& request, std::span<void* const> arrays,
                                    bool on_gpu, int repeats) {
  ASSIGN_OR_RETURN(Device* const device, on_gpu ? TheDevice<Backend::kCuda>() : TheDevice<Backend::kCpu>());
  ASSIGN_OR_RETURN(auto decoded, server::DecodeRequest(request, {}, server::Delivery::kStream));
  ASSIGN_OR_RETURN(Placement placement, Place(decoded.plan, *device));
  Job job({.plan = std::move(decoded.plan)}, std::move(placement), device->info());
  RETURN_IF_ERROR(job.Start(*device));
  if (arrays.size() != job.plan.inputs.size() + job.plan.outputs.size())
    return InvalidArgument(
        "each input and output needs an array, and so does a mask of over 16 KiB");
  auto next = arrays.begin();
  for (const Plan::Port& input : job.plan.inputs) {
    // As in the daemon, a reshape of an input lies in its memory and is not copied.
    for (ValueId id = 0; id < std::ssize(job.plan.values); ++id) {
      if (job.placement.home_of[id] == input.value) job.Bind(id, *next);
    }
    ++next;
  }
  for (const Plan::Port& output : job.plan.outputs) job.Bind(output.value, *next++);
  ASSIGN_OR_RETURN(const std::unique_ptr<Lane> lane, device->NewLane());
  ASSIGN_OR_RETURN(const Buffer pinned, device->AllocatePinned(sizeof(int64_t)));
  // The job would give a constant's buffer to a later value, but here it is read again and again.
  std::vector<Buffer> constants;
  for (ValueId id = 0; id < std::ssize(job.plan.values); ++id) {
    const Plan::Value& value = job.plan.values[id];
    if (!value.constant || !value.used) continue;
    ASSIGN_OR_RETURN(constants.emplace_back(), device->Allocate(job.SizeOf(id)));
    job.Bind(id, constants.back().get());
    RETURN_IF_ERROR(lane->CopyIn(job.AddressOf(id), value.constant->data(), job.SizeOf(id)));
  }

  const auto run = [&] { return LaunchAll(job, *lane, static_cast<int64_t*>(pinned.get())); };
  // The untimed run keeps the GPU busy while the others are queued.
  RETURN_IF_ERROR(run());
  ASSIGN_OR_RETURN(const auto begin, lane->Record());
  for (int i = 0; i < repeats; ++i) RETURN_IF_ERROR(run());
  ASSIGN_OR_RETURN(const auto end, lane->Record());
  RETURN_IF_ERROR(lane->Drain());
  ASSIGN_OR_RETURN(const double total, end->MillisecondsSince(*begin));
  return Measurement{total / repeats, job.report.steps.front().algorithm,
                     job.plan.SpecOf(job.plan.outputs[0]).count()};
}

}  // namespace
}  // namespace gpulane

// `request` is a RunRequest whose inputs have no elements; `arrays` are their device addresses, and
// then the outputs'. Gives the milliseconds of one run, with the algorithm's name in `text` and the
// first output's number of elements in `count`, or gives -1 and puts the error there. `text` comes
// filled with zeros.
extern "C" double GpulaneMeasure(const char* request, int request_size, void* const* arrays,
                                 unsigned array_count, bool on_gpu, int repeats, int64_t* count,
                                 char* text, int text_size) {
  gpulane::v1::RunRequest message;
  const absl::StatusOr<gpulane::Measurement> measured =
      message.ParseFromArray(request, request_size)
          ? gpulane::Measure(message, {arrays, array_count}, on_gpu, repeats)
          : absl::InvalidArgumentError("not a RunRequest");
  (measured.ok() ? std::string_view(measured->algorithm) : measured.status().message())
      .copy(text, text_size - 1);
  if (!measured.ok()) return -1;
  *count = measured->count;
  return measured->milliseconds;
}
