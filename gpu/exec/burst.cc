#include "gpu/exec/burst.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "absl/log/check.h"
#include "base/cord.h"
#include "base/status_macros.h"
#include "gpu/array/host_device.h"
#include "gpu/exec/trace.h"

namespace gpulane {
namespace {

// A wave uses up to four slots for each piece of its width: one to gather into, one for a download
// of the wave before, and two for its own.
constexpr int kSlotsPerPiece = 4;
constexpr int kMaxWidth = 8;

// After this many, other jobs get a turn.
constexpr int kMaxWaves = 16;

// For each multiprocessor or core: the work of a slice, which takes from milliseconds with a tuned
// kernel to a few tenths of a second with the slowest; and the least result that keeps it busy.
constexpr double kSliceWork = 1e9;
constexpr int64_t kMinSliceBytes = 16 * kKiB;

// Below this, a copy costs less than a slot is worth or a thread takes to wake.
constexpr int64_t kLargePiece = kSlotBytes / 8;

// Pinned memory that is the caller's own needs no slots, and is copied in these. They are small
// enough for the two directions to overlap nearly throughout, and large enough to be queued faster
// than they are copied.
constexpr int64_t kDirectPiece = 8 * kMiB;
// So that a halo does not leave copies out at odd addresses.
constexpr int64_t kDirectAlignment = 64 * kKiB;
constexpr int kDirectPiecesPerWave = 16;

// How many pieces have yet to be copied, in either direction.
int PiecesLeft(const Job& job) {
  // Then only small arrays pass through slots.
  if (job.request.windows) return kSlotsPerPiece;
  int64_t pieces = 1;
  for (const Plan::Port& input : job.plan.inputs) {
    pieces += CeilDiv(job.SizeOf(input.value) - job.ready_bytes[input.value], kSlotBytes);
  }
  for (const Job::Readback& readback : job.readbacks) {
    if (readback.place == nullptr)
      pieces += CeilDiv(job.SizeOf(readback.value) - readback.sent, kSlotBytes);
  }
  return static_cast<int>(std::min<int64_t>(pieces, int64_t{kMaxWidth} * kSlotsPerPiece));
}

// A job of a few pieces has nothing to overlap.
LaneGroup::Mode LanesFor(const Job& job) {
  using enum LaneGroup::Mode;
  return job.placement.device_bytes > 2 * kSlotBytes ? kOverlap : kOneLane;
}

absl::Cord CopyToHeap(const char* data, int64_t bytes) {
  auto copy = std::make_unique_for_overwrite<char[]>(bytes);
  const std::string_view view(static_cast<char*>(std::memcpy(copy.get(), data, bytes)), bytes);
  return absl::MakeCordFromExternal(view, [owner = std::move(copy)] {});
}

}  // namespace

Burst::Burst(Job& job, LanePool& lanes, SlotPool& slots, ThreadPool& copiers)
    : job_(job),
      slot_pool_(slots),
      copiers_(copiers),
      lanes_(lanes, LanesFor(job)),
      window_copies_(job, lanes_),
      idle_(slots.AcquireUpTo(PiecesLeft(job))),
      width_(CeilDiv(std::ssize(idle_), kSlotsPerPiece)),
      work_allowed_(kSliceWork * job.report.device->multiprocessors) {}

absl::StatusOr<BurstOutcome> Burst::Run() && {
  const TraceRange range("burst", job_.request.id);
  job_.BeginBurst();
  absl::StatusOr<BurstOutcome> outcome = RunWaves();
  absl::Status drained = lanes_.Drain();
  // A burst that was stopped has had its time on the device too.
  drained.Update(lanes_.AddTimes({0, lanes_.queued()}, job_.report, job_.request.timeline));
  job_.EndBurst();
  RETURN_IF_ERROR(drained);
  return outcome;
}

absl::StatusOr<BurstOutcome> Burst::RunWaves() {
  bool moving = true;
  for (int wave = 0; moving && wave < kMaxWaves && work_allowed_ > 0; ++wave) {
    RETURN_IF_ERROR(job_.Interruption());
    const int64_t before = moves_;
    RETURN_IF_ERROR(RunWave());
    // Each copy that ends may be what the caller waits for before it gives more.
    while (window_copies_.in_flight() && moves_ == before) {
      RETURN_IF_ERROR(window_copies_.Retire());
      RETURN_IF_ERROR(RunWave());
    }
    moving = moves_ > before;
  }
  while (window_copies_.in_flight()) RETURN_IF_ERROR(window_copies_.Retire());
  RETURN_IF_ERROR(Deliver(0));
  if (job_.Complete()) return BurstOutcome::kDone;
  return moving ? BurstOutcome::kYielded : BurstOutcome::kWaiting;
}

absl::Status Burst::RunWave() {
  RETURN_IF_ERROR(Deliver(width_));
  downloads_allowed_ = 2 * width_;

  std::vector<std::pair<ValueId, absl::Cord>> arrivals;
  std::vector<Transfer> transfers;
  int64_t bytes = 0;
  while (arrivals.size() < width_) {
    auto arrival = NextArrival();
    if (!arrival) break;
    ASSIGN_OR_RETURN(Slot slot, TakeSlot());
    transfers.push_back({.slot = std::move(slot), .bytes = std::ssize(arrival->second)});
    bytes += transfers.back().bytes;
    arrivals.push_back(*std::move(arrival));
  }

  const auto start = Clock::now();
  copiers_.ParallelFor(std::ssize(arrivals), bytes > kLargePiece ? 1 : kMaxWidth,
                       [&](int64_t i, int64_t end) {
                         const TraceRange range("stage in", job_.request.id);
                         for (; i < end; ++i) CopyCord(arrivals[i].second, *transfers[i].slot);
                       });
  job_.report.stage_in_ms += MillisecondsSince(start);

  for (size_t i = 0; i < arrivals.size(); ++i) {
    RETURN_IF_ERROR(Upload(arrivals[i].first, std::move(transfers[i])));
    RETURN_IF_ERROR(QueueReady());
  }
  RETURN_IF_ERROR(FetchDirectly());
  RETURN_IF_ERROR(FetchThroughWindow());
  // Some work needs no arrival: a result that waited for room, or an empty input's.
  RETURN_IF_ERROR(QueueReady());
  // Later kernels wait for a length, so it does not wait for the next wave.
  const bool counted = std::ranges::any_of(downloads_, [](const Transfer& download) {
    return download.readback->kind == Job::Readback::Kind::kLength;
  });
  return counted ? Deliver(0) : absl::OkStatus();
}

absl::Status Burst::FetchDirectly() {
  int pieces = 0;
  for (const ValueId value : job_.fetched) {
    const std::optional<ExternalMemory>& origin = job_.plan.values[value].origin;
    CHECK(origin.has_value());
    const char* from = origin->address.get();
    const bool crosses_bus = origin->device != job_.report.device->index;
    for (int64_t& ready = job_.ready_bytes[value];
         !job_.Whole(value) && pieces < kDirectPiecesPerWave; ++pieces) {
      const int64_t left = job_.SizeOf(value) - ready;
      const int64_t bytes = crosses_bus ? std::min(kDirectPiece, left) : left;
      const auto copy = [&](Lane& lane) {
        char* to = job_.AddressOf(value) + ready;
        return origin->device == ExternalMemory::kHost
                   ? lane.CopyIn(to, from + ready, bytes)
                   : lane.CopyFrom(origin->device, to, from + ready, bytes);
      };
      RETURN_IF_ERROR(lanes_.Queue(Activity::kCopyIn, {}, copy).status());
      ready += bytes;
      if (crosses_bus) job_.report.bytes_in += bytes;
      ++moves_;
      RETURN_IF_ERROR(QueueReady());
    }
  }
  return absl::OkStatus();
}

absl::Status Burst::FetchThroughWindow() {
  for (int pieces = 0; pieces < kDirectPiecesPerWave; ++pieces) {
    ASSIGN_OR_RETURN(const bool queued, window_copies_.CopyIn(kDirectPiece));
    if (!queued) break;
    ++moves_;
    RETURN_IF_ERROR(QueueReady());
  }
  return absl::OkStatus();
}

std::optional<std::pair<ValueId, absl::Cord>> Burst::NextArrival() {
  while (next_constant_ < std::ssize(job_.plan.values)) {
    const ValueId id = next_constant_++;
    const Plan::Value& value = job_.plan.values[id];
    if (value.constant && value.used && job_.ready_bytes[id] < job_.SizeOf(id)) {
      const std::string_view bytes(reinterpret_cast<const char*>(value.constant->data()),
                                   job_.SizeOf(id));
      return std::pair(id, absl::MakeCordFromExternal(bytes, [] {}));
    }
  }
  std::optional<Piece> piece = job_.request.source->Take(kSlotBytes);
  if (!piece) return std::nullopt;
  return std::pair(job_.plan.inputs[piece->port].value, std::move(piece->bytes));
}

absl::Status Burst::Upload(ValueId value, Transfer transfer) {
  int64_t& ready = job_.ready_bytes[value];
  // From here on the slot stays with the burst, even if queueing fails halfway.
  Transfer& upload = uploads_.emplace_back(std::move(transfer));
  CHECK_LE(ready + upload.bytes, job_.SizeOf(value));
  ASSIGN_OR_RETURN(upload.done, lanes_.Queue(
                                    Activity::kCopyIn, {},
                                    [&](Lane& lane) {
                                      return lane.CopyIn(job_.AddressOf(value) + ready,
                                                         *upload.slot, upload.bytes);
                                    }));
  ready += upload.bytes;
  job_.report.bytes_in += upload.bytes;
  ++moves_;
  return absl::OkStatus();
}

absl::Status Burst::QueueReady() {
  RETURN_IF_ERROR(LaunchReady());
  return DownloadReady();
}

absl::Status Burst::LaunchReady() {
  const std::vector<Placement::Kernel>& placed = job_.placement.kernels;
  int& next = job_.next_kernel;
  for (int index = next;
       index < std::ssize(placed) && placed[index].overlap_group == placed[next].overlap_group;
       ++index) {
    ASSIGN_OR_RETURN(const bool done, Launch(index));
    if (done && index == next) ++next;
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Burst::Launch(int index) {
  const Plan::Kernel& kernel = job_.plan.kernels[index];
  const Method& method = job_.placement.kernels[index].method;
  Range rows{job_.rows_done[index], kernel.cut.total_rows()};
  bool done = true;
  for (size_t i = 0; i < kernel.operands.size(); ++i) {
    const ValueId operand = kernel.operands[i];
    if (job_.Whole(operand)) continue;
    if (method.whole || !kernel.cut.IsPiecewise(i) || !job_.HasShape(operand)) return false;
    const int64_t ready = kernel.cut.ReadyRows(job_.ready_bytes[operand], job_.SizeOf(operand));
    rows.end = std::min(rows.end, ready > 0 ? kernel.cut.RoundDown(ready, method.granule) : 0);
    done = false;
  }
  const std::vector<ValueId> written = kernel.written();
  if (rows.size() == 0 || std::ranges::all_of(written, [&](ValueId id) { return job_.Whole(id); }))
    return done;

  if (work_allowed_ <= 0) return false;
  if (const int64_t end = SliceOf(index, rows); end < rows.end) {
    rows.end = end;
    done = false;
    work_allowed_ = 0;
  }
  work_allowed_ -= job_.placement.kernels[index].work * static_cast<double>(rows.size()) /
                   static_cast<double>(kernel.cut.total_rows());

  const TraceRange range(job_.plan.steps[kernel.steps.begin].operation, job_.request.id);
  const auto launch = [&](Lane& lane) {
    return job_.Launch(index, kernel.cut.Parts(rows), lane, &job_);
  };
  RETURN_IF_ERROR(lanes_.Queue(Activity::kKernel, kernel.steps, launch).status());
  job_.rows_done[index] = rows.end;
  for (const ValueId id : written)
    job_.ready_bytes[id] = job_.SizeOf(id) / kernel.cut.total_rows() * rows.end;
  ++moves_;
  return done;
}

int64_t Burst::SliceOf(int index, Range rows) const {
  const Plan::Kernel& kernel = job_.plan.kernels[index];
  const Placement::Kernel& placed = job_.placement.kernels[index];
  if (!placed.method.cost.sliced()) return rows.end;
  const int64_t total = kernel.cut.total_rows();
  const double affordable = work_allowed_ / placed.work * static_cast<double>(total);
  if (affordable >= static_cast<double>(rows.size())) return rows.end;
  const int64_t row_bytes = job_.SizeOf(kernel.results[0]) / total;
  const int64_t least = CeilDiv(kMinSliceBytes * job_.report.device->multiprocessors, row_bytes);
  const int64_t wanted = rows.begin + std::max(static_cast<int64_t>(affordable), least);
  const int64_t granule = placed.method.granule;
  return std::min(rows.end, kernel.cut.RoundDown(wanted + granule - 1, granule));
}

absl::Status Burst::DownloadReady() {
  for (int& port = job_.announced; port < std::ssize(job_.plan.outputs); ++port) {
    const Plan::Port& output = job_.plan.outputs[port];
    if (!job_.HasShape(output.value)) break;
    ASSIGN_OR_RETURN(char* const place, job_.request.sink->Begin(port, job_.plan.SpecOf(output)));
    if (place != nullptr)
      std::ranges::find(job_.readbacks, output.value, &Job::Readback::value)->place = place;
  }

  int64_t room = job_.request.sink->Room();
  for (const Transfer& download : downloads_) room -= download.bytes;
  for (Job::Readback& readback : job_.readbacks) {
    const bool output = readback.kind == Job::Readback::Kind::kOutput;
    if (output && readback.index >= job_.announced) break;
    const int64_t ready = job_.ready_bytes[readback.value];
    // Until the end, only full slots leave: small pieces cost as much to send as large ones.
    const int64_t least = job_.Whole(readback.value) ? 1 : kSlotBytes;
    const int64_t end =
        job_.Whole(readback.value) ? ready : ready / kDirectAlignment * kDirectAlignment;
    if (readback.place != nullptr) {
      if (end - readback.sent >= least) RETURN_IF_ERROR(CopyToPlace(readback, end));
      continue;
    }
    if (output && job_.request.windows) {
      ASSIGN_OR_RETURN(const bool queued, window_copies_.CopyOut(readback, end));
      moves_ += queued ? 1 : 0;
      // They leave one after another.
      if (readback.sent < job_.SizeOf(readback.value)) break;
      continue;
    }
    while (ready - readback.sent >= least && (room > 0 || !output) && downloads_allowed_ > 0) {
      const int64_t bytes = std::min(kSlotBytes, ready - readback.sent);
      RETURN_IF_ERROR(Download(readback, bytes));
      room -= bytes;
    }
  }
  return absl::OkStatus();
}

absl::Status Burst::Download(Job::Readback& readback, int64_t bytes) {
  ASSIGN_OR_RETURN(Slot slot, TakeSlot());
  Transfer& download = downloads_.emplace_back(std::move(slot), nullptr, bytes, &readback);
  ASSIGN_OR_RETURN(download.done, CopyOut(readback, *download.slot, bytes));
  --downloads_allowed_;
  return absl::OkStatus();
}

absl::Status Burst::CopyToPlace(Job::Readback& readback, int64_t end) {
  char* const to = readback.place + readback.sent;
  const int64_t bytes = end - readback.sent;
  const std::optional<int> device = job_.plan.output_device;
  if (!device) return CopyOut(readback, to, bytes).status();
  const char* const from = job_.AddressOf(readback.value) + std::exchange(readback.sent, end);
  ++moves_;
  // The kernel has written it there.
  if (from == to) return absl::OkStatus();
  const auto copy = [&](Lane& lane) { return lane.CopyFrom(*device, to, from, bytes); };
  return lanes_.Queue(Activity::kCopyOut, {}, copy).status();
}

absl::StatusOr<const Event*> Burst::CopyOut(Job::Readback& readback, char* host, int64_t bytes) {
  const char* from = job_.AddressOf(readback.value) + readback.sent;
  readback.sent += bytes;
  job_.report.bytes_out += bytes;
  ++moves_;
  return lanes_.Queue(Activity::kCopyOut, {},
                      [&](Lane& lane) { return lane.CopyOut(host, from, bytes); });
}

absl::Status Burst::Deliver(size_t keep) {
  if (downloads_.size() <= keep) return absl::OkStatus();
  std::vector<absl::Cord> cords(downloads_.size() - keep);
  // Downloads share a lane, so the last one ends last.
  RETURN_IF_ERROR(downloads_[cords.size() - 1].done->Wait());
  // A kernel that was told to stop has left its results unwritten.
  RETURN_IF_ERROR(job_.Interruption());

  const auto start = Clock::now();
  const int64_t grain = downloads_.front().bytes > kLargePiece ? 1 : kMaxWidth;
  copiers_.ParallelFor(std::ssize(cords), grain, [&](int64_t i, int64_t end) {
    const TraceRange range("stage out", job_.request.id);
    for (; i < end; ++i) {
      Transfer& download = downloads_[i];
      std::optional<absl::Cord> lent;
      if (download.bytes > kLargePiece) {
        lent = slot_pool_.TryLend(download.slot, download.bytes, job_.request.caller);
      }
      cords[i] = lent ? *std::move(lent) : CopyToHeap(*download.slot, download.bytes);
    }
  });

  for (absl::Cord& cord : cords) {
    const Job::Readback& readback = *downloads_.front().readback;
    idle_.push_back(std::move(downloads_.front().slot));
    downloads_.pop_front();
    RETURN_IF_ERROR(Receive(readback, std::move(cord)));
  }
  job_.report.stage_out_ms += MillisecondsSince(start);
  return absl::OkStatus();
}

absl::Status Burst::Receive(const Job::Readback& readback, absl::Cord bytes) {
  if (readback.kind == Job::Readback::Kind::kOutput) {
    job_.request.sink->Put({readback.index, std::move(bytes)});
    return absl::OkStatus();
  }
  // Kernels that waited for a length can go on.
  if (readback.kind == Job::Readback::Kind::kLength) ++moves_;
  return job_.TakeWord(readback, bytes.Flatten());
}

absl::StatusOr<Slot> Burst::TakeSlot() {
  if (idle_.empty() && !uploads_.empty()) {
    RETURN_IF_ERROR(uploads_.front().done->Wait());
    idle_.push_back(std::move(uploads_.front().slot));
    uploads_.pop_front();
  }
  // A wave gathers into fewer slots than there are, or has queued one, so some are in flight.
  if (idle_.empty()) RETURN_IF_ERROR(Deliver(downloads_.size() - 1));
  Slot slot = std::move(idle_.back());
  idle_.pop_back();
  return slot;
}

}  // namespace gpulane
