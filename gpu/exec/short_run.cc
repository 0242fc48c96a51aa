#include "gpu/exec/short_run.h"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "base/status_macros.h"
#include "gpu/array/host_device.h"
#include "gpu/exec/trace.h"

namespace gpulane {
namespace {

constexpr int64_t kMaxShortBytes = kSlotBytes / 4;

using Kind = Job::Readback::Kind;

// The job's own memory, if that is to lie in the slot.
std::optional<int64_t> MappedBytes(const Job& job) {
  for (size_t i = 0; i < job.plan.kernels.size(); ++i) {
    if (!job.plan.kernels[i].elementwise && !job.placement.kernels[i].method.mappable)
      return std::nullopt;
  }
  return job.placement.shared_bytes();
}

// One job of a batch, and its part of the slot.
class ShortRun {
 public:
  ShortRun(Job& job, std::span<char> memory, LaneGroup& lanes)
      : job_(job), memory_(memory), unused_(memory.data()), lanes_(lanes) {}

  // Queues all of the job. It waits only for lengths that depend on the data.
  absl::Status Launch(Device& device) {
    RETURN_IF_ERROR(job_.Interruption());
    const TraceRange range("tiny", job_.request.id);
    const std::optional<int64_t> mapped = MappedBytes(job_);
    RETURN_IF_ERROR(job_.Start(device, mapped ? Take(*mapped) : nullptr));
    queued_.begin = lanes_.queued();
    RETURN_IF_ERROR(CopyIn());
    for (int index = 0; index < std::ssize(job_.plan.kernels); ++index)
      RETURN_IF_ERROR(LaunchKernel(index));
    RETURN_IF_ERROR(CopyOut([](const Job::Readback&) { return true; }));
    queued_.end = lanes_.queued();
    return absl::OkStatus();
  }

  // Once the lanes have drained.
  absl::Status Deliver() {
    RETURN_IF_ERROR(TakeWords());
    RETURN_IF_ERROR(lanes_.AddTimes(queued_, job_.report, job_.request.timeline));
    const auto start = Clock::now();
    for (int port = 0; port < std::ssize(job_.plan.outputs); ++port) {
      const Plan::Port& output = job_.plan.outputs[port];
      ASSIGN_OR_RETURN(char* const place, job_.request.sink->Begin(port, job_.plan.SpecOf(output)));
      const auto readback = std::ranges::find(job_.readbacks, output.value, &Job::Readback::value);
      if (readback == job_.readbacks.end() || readback->sent == 0) continue;
      const std::string_view bytes(readback->place, readback->sent);
      if (place != nullptr) {
        std::ranges::copy(bytes, place);
      } else {
        job_.request.sink->Put({port, absl::Cord(bytes)});
      }
    }
    job_.report.stage_out_ms = MillisecondsSince(start);
    return absl::OkStatus();
  }

 private:
  struct Copy {
    char* device;
    char* host;
    int64_t bytes;
  };
  using Copies = absl::InlinedVector<Copy, 4>;

  char* Take(int64_t bytes) { return std::exchange(unused_, unused_ + RoundUp(bytes, kAlignment)); }

  // Where the host finds a value: in place, or in a part of the slot that `copies` then has.
  char* HostPlaceOf(ValueId value, Copies& copies) {
    char* const address = job_.AddressOf(value);
    const std::less<> before;
    const bool mapped = !before(address, memory_.data()) && before(address, unused_);
    const int64_t bytes = job_.SizeOf(value);
    return mapped || bytes == 0 ? address : copies.emplace_back(address, Take(bytes), bytes).host;
  }

  absl::Status CopyIn() {
    const auto start = Clock::now();
    Copies copies;
    const auto stage = [&](ValueId value, const void* elements) {
      std::copy_n(static_cast<const char*>(elements), job_.SizeOf(value),
                  HostPlaceOf(value, copies));
      job_.report.bytes_in += job_.SizeOf(value);
    };
    for (ValueId id = 0; id < std::ssize(job_.plan.values); ++id) {
      const Plan::Value& value = job_.plan.values[id];
      if (value.used && value.constant) stage(id, value.constant->data());
      if (value.used && value.origin && value.origin->device == ExternalMemory::kHost)
        stage(id, value.origin->address.get());
    }
    // Each comes whole, since it is no larger than that.
    while (auto piece =
               job_.plan.inputs.empty() ? std::nullopt : job_.request.source->Take(kMaxShortBytes))
      stage(job_.plan.inputs[piece->port].value, piece->bytes.Flatten().data());
    job_.report.stage_in_ms = MillisecondsSince(start);
    return Queue(Activity::kCopyIn, copies);
  }

  absl::Status LaunchKernel(int index) {
    const Plan::Kernel& kernel = job_.plan.kernels[index];
    const auto empty = [&](ValueId result) { return job_.SizeOf(result) == 0; };
    if (kernel.cut.total_rows() == 0 || std::ranges::all_of(kernel.written(), empty))
      return absl::OkStatus();
    const Part whole{{0, kernel.cut.groups}, {0, kernel.cut.result_rows}};
    // It is too brief to be worth stopping, and a kernel that stops fails its neighbours' lane.
    const auto launch = [&](Lane& lane) {
      return job_.Launch(index, {&whole, 1}, lane, /*meter=*/nullptr);
    };
    RETURN_IF_ERROR(lanes_.Queue(Activity::kKernel, kernel.steps, launch).status());
    if (!kernel.length) return absl::OkStatus();

    RETURN_IF_ERROR(CopyOut([&](const Job::Readback& readback) {
      return readback.kind != Kind::kOutput && readback.index <= index;
    }));
    RETURN_IF_ERROR(lanes_.Drain());
    return TakeWords();
  }

  // Queues the wanted readbacks that have yet to be.
  absl::Status CopyOut(absl::FunctionRef<bool(const Job::Readback&)> wanted) {
    Copies copies;
    for (Job::Readback& readback : job_.readbacks) {
      if (readback.sent > 0 || !wanted(readback)) continue;
      readback.place = HostPlaceOf(readback.value, copies);
      readback.sent = job_.SizeOf(readback.value);
      job_.report.bytes_out += readback.sent;
    }
    return Queue(Activity::kCopyOut, copies);
  }

  // Hands the job the lengths and checks that have come back since the last time.
  absl::Status TakeWords() {
    for (; next_word_ < job_.readbacks.size(); ++next_word_) {
      const Job::Readback& word = job_.readbacks[next_word_];
      if (word.kind == Kind::kOutput || word.sent == 0) break;
      RETURN_IF_ERROR(job_.TakeWord(word, {word.place, static_cast<size_t>(word.sent)}));
    }
    return absl::OkStatus();
  }

  absl::Status Queue(Activity activity, const Copies& copies) {
    const auto copy = [&](Lane& lane) -> absl::Status {
      for (const auto& [device, host, bytes] : copies) {
        RETURN_IF_ERROR(activity == Activity::kCopyIn ? lane.CopyIn(device, host, bytes)
                                                      : lane.CopyOut(host, device, bytes));
      }
      return absl::OkStatus();
    };
    return copies.empty() ? absl::OkStatus() : lanes_.Queue(activity, {}, copy).status();
  }

  Job& job_;
  const std::span<char> memory_;
  char* unused_;
  LaneGroup& lanes_;
  Range queued_;
  size_t next_word_ = 0;
};

}  // namespace

std::optional<int64_t> ShortRunBytes(const Job& job) {
  const double allowed = job.placement.TotalWork() + job.request.spare_work;
  if (job.placement.WorkAtWorst() > std::min(kMaxShortWork, allowed)) return std::nullopt;
  // Its memory is not a slot's or the pool's.
  if (job.request.windows || job.plan.output_device || job.request.allocate_kept)
    return std::nullopt;
  if (!job.plan.inputs.empty() && !job.request.inputs_at_hand) return std::nullopt;
  int64_t bytes = MappedBytes(job).value_or(0);
  const auto stage = [&](ValueId value) { bytes += RoundUp(job.SizeOf(value), kAlignment); };
  for (ValueId id = 0; id < std::ssize(job.plan.values); ++id) {
    const Plan::Value& value = job.plan.values[id];
    if (value.target) return std::nullopt;
    if (value.used && value.constant) stage(id);
  }
  for (const ValueId value : job.fetched) {
    const std::optional<ExternalMemory>& origin = job.plan.values[value].origin;
    if (origin && origin->device != ExternalMemory::kHost) return std::nullopt;
    stage(value);
  }
  for (const Plan::Port& input : job.plan.inputs) stage(input.value);
  for (const Job::Readback& readback : job.readbacks) stage(readback.value);
  return bytes <= kMaxShortBytes ? std::optional(bytes) : std::nullopt;
}

std::vector<absl::Status> RunShort(std::span<Job* const> jobs, Device& device, LanePool& pool,
                                   SlotPool& slots) {
  LaneGroup lanes(pool, LaneGroup::Mode::kBackToBack);
  const std::vector<Slot> slot = slots.AcquireUpTo(1);
  std::span<char> left(*slot[0], kSlotBytes);
  absl::InlinedVector<ShortRun, kMaxShortJobs> runs;
  std::vector<absl::Status> outcomes;
  for (Job* job : jobs) {
    const auto bytes = static_cast<size_t>(ShortRunBytes(*job).value_or(0));
    outcomes.push_back(runs.emplace_back(*job, left.first(bytes), lanes).Launch(device));
    left = left.subspan(bytes);
  }
  const absl::Status drained = lanes.Drain();
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (!drained.ok()) outcomes[i] = drained;
    if (outcomes[i].ok()) outcomes[i] = runs[i].Deliver();
  }
  return outcomes;
}

}  // namespace gpulane
