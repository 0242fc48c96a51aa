#include "gpu/schedule/scheduler.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "base/reason.h"
#include "base/status_macros.h"

namespace gpulane {
namespace {

// More than this only contend for the driver.
constexpr int kMaxBatches = 3;

absl::Status Stopping() { return Unavailable(kDraining, "the daemon is stopping"); }

// A small result can need much memory, which would puzzle its caller.
absl::Status Explain(const absl::Status& refusal, const Plan& plan) {
  const auto counted = [](const Plan::Kernel& kernel) { return kernel.length.has_value(); };
  if (!absl::IsResourceExhausted(refusal) || std::ranges::none_of(plan.kernels, counted))
    return refusal;
  return Within("counting steps whose lengths depend on the data as if they kept every element",
                refusal);
}

// Whether it would take a few milliseconds at most.
bool IsBrief(const Job& job) {
  constexpr double kWorkForEachMultiprocessor = 2e7;
  constexpr int64_t kMaxBytes = 64 * kMiB;
  // Waking a worker would be much of a call that copies nothing over the bus. That may take longer
  // with the slowest kernels, but no longer than a slice.
  constexpr double kWithinDevice = 10;
  const double allowed = kWorkForEachMultiprocessor * job.report.device->multiprocessors;
  const auto on_host = [&](ValueId id) {
    const std::optional<ExternalMemory>& origin = job.plan.values[id].origin;
    return origin && origin->device == ExternalMemory::kHost;
  };
  if (job.plan.output_device && std::ranges::none_of(job.fetched, on_host))
    return job.placement.TotalWork() <= kWithinDevice * allowed;
  int64_t bytes = 0;
  for (const ValueId value : job.fetched) bytes += job.SizeOf(value);
  for (const Job::Readback& readback : job.readbacks) bytes += job.SizeOf(readback.value);
  return bytes <= kMaxBytes && job.placement.WorkAtWorst() <= allowed;
}

Admission::Demand DemandOf(const JobRequest& request, const Placement& placement) {
  return {placement.device_bytes, request.host_bytes, placement.kept_bytes, request.continues,
          request.flows,          request.caller,     request.owner};
}

}  // namespace

void JobHandle::Wake() const {
  if (scheduler_ != nullptr) scheduler_->Wake(id_);
}

void JobHandle::Cancel(const absl::Status& reason) const {
  if (scheduler_ != nullptr) scheduler_->Cancel(id_, reason);
}

std::optional<JobStatus> JobHandle::Status() const {
  return scheduler_ != nullptr ? scheduler_->StatusOf(id_) : std::nullopt;
}

Scheduler::Scheduler(std::unique_ptr<Executor> executor, QueueLimits limits)
    : executor_(std::move(executor)),
      admission_(info().memory_budget, limits),
      bursts_(executor_->lanes().size(), limits.caller_share) {
  for (int i = 0; i < executor_->lanes().size(); ++i) workers_.emplace_back([this] { Work(); });
}

void Scheduler::Stop() {
  std::vector<JobId> left;
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
    for (const auto& [id, entry] : jobs_) left.push_back(id);
  }
  for (const JobId id : left) Cancel(id, Stopping());
  work_added_.NotifyAll();
  for (std::thread& worker : std::exchange(workers_, {})) worker.join();
}

absl::Status Scheduler::CheckCanRun(const JobRequest& request, const Placement& placement) const {
  const MutexLock lock(mutex_);
  return Explain(admission_.CheckCanRun(DemandOf(request, placement)), request.plan);
}

absl::StatusOr<JobHandle> Scheduler::Submit(JobRequest request, Placement placement) {
  Admission::Demand demand = DemandOf(request, placement);
  auto job = std::make_unique<Job>(std::move(request), std::move(placement), info());
  const std::optional<int64_t> slot_bytes = ShortRunBytes(*job);
  const RunInSubmit allowed = job->request.run_in_submit;
  const bool brief = allowed == RunInSubmit::kIfBrief && !slot_bytes && IsBrief(*job);

  const MutexLock lock(mutex_);
  if (stopping_) return Stopping();
  const JobId id = next_id_++;
  RETURN_IF_ERROR(Explain(admission_.Enqueue(id, std::move(demand), job->accepted_at), job->plan));
  load_ += job->placement.device_bytes;
  const bool has_turn = runnable_.empty() && bursts_.CanBorrow(job->request.caller, 1);
  jobs_[id] = {.job = std::move(job), .slot_bytes = slot_bytes};

  // Beside a burst, a tiny kernel may wait long for its turn on the device.
  const bool may_wait = allowed == RunInSubmit::kIfBrief;
  const bool tiny =
      slot_bytes && allowed != RunInSubmit::kNever && (may_wait || bursts_.held() == 0);
  if (has_turn && brief) {
    RunBriefHere(id);
  } else if (has_turn && tiny && !batch_offered_ && batches_running_ == 0) {
    if (RunTinyHere(id)) return JobHandle();
  } else {
    AdmitWaiting();
  }
  return JobHandle(this, id);
}

void Scheduler::RunBriefHere(JobId id) {
  if (AdmitWaiting(/*own=*/id)) RunBurst(id);
}

bool Scheduler::RunTinyHere(JobId id) {
  // So that no worker is woken for it.
  batch_offered_ = true;
  AdmitWaiting();
  const bool alone = tiny_.size() == 1 && jobs_.at(id).state == State::kRunnable;
  batch_offered_ = false;
  alone ? RunBatch() : OfferBatch();
  return alone;
}

Usage Scheduler::usage() const {
  const int64_t held_bytes = device().HeldBytes();
  const MutexLock lock(mutex_);
  return {.max_job_bytes = admission_.max_job_bytes(),
          .reserved_bytes = admission_.reserved_bytes(),
          .lanes = executor_->lanes().size(),
          .lanes_in_use = executor_->lanes().in_use(),
          .pinned_bytes = executor_->slots().bytes(),
          .pinned_in_use_bytes = executor_->slots().bytes_in_use(),
          .jobs_running = admission_.running(),
          .jobs_queued = admission_.queued(),
          .stored_bytes = admission_.stored_bytes(),
          .max_stored_bytes = admission_.max_stored_bytes(),
          .held_bytes = held_bytes};
}

int64_t Scheduler::load() const {
  const MutexLock lock(mutex_);
  return load_ + admission_.stored_bytes();
}

void Scheduler::ReleaseIfIdleFor(Clock::duration time) {
  {
    const MutexLock lock(mutex_);
    if (!jobs_.empty() || !last_used_ || Clock::now() - *last_used_ < time) return;
    last_used_.reset();
  }
  executor_->ReleaseUnusedMemory();
}

std::optional<JobStatus> Scheduler::StatusOf(JobId id) const {
  const MutexLock lock(mutex_);
  const auto found = jobs_.find(id);
  if (found == jobs_.end()) return std::nullopt;
  const Entry& entry = found->second;
  JobStatus status{.device = info().index,
                   .memory_bytes = entry.job->placement.device_bytes,
                   .progress = entry.job->progress()};
  if (entry.has_run)
    status.state =
        entry.state == State::kWaiting ? JobStatus::State::kWaiting : JobStatus::State::kRunning;
  for (const Plan::Step& step : entry.job->plan.steps) status.steps.push_back(step.operation);
  return status;
}

void Scheduler::Wake(JobId id) {
  const MutexLock lock(mutex_);
  const auto found = jobs_.find(id);
  if (found == jobs_.end()) return;
  found->second.woken = true;
  if (found->second.state == State::kWaiting) MakeRunnable(id);
}

void Scheduler::Cancel(JobId id, const absl::Status& reason) {
  const MutexLock lock(mutex_);
  const auto found = jobs_.find(id);
  if (found == jobs_.end()) return;
  Entry& entry = found->second;
  if (entry.state == State::kRunning) {
    // The device may be using its memory, so its worker has to finish it.
    entry.cancellation.Update(reason);
    entry.job->cancelled = true;
  } else {
    FairQueue<JobId>& queue = entry.slot_bytes ? tiny_ : runnable_;
    queue.Remove(entry.job->request.caller, [&](JobId each) { return each == id; });
    Finish(id, reason);
  }
}

void Scheduler::Work() {
  const MutexLock lock(mutex_);
  while (true) {
    while (!stopping_ && NextRunnable() == nullptr) work_added_.Wait(mutex_);
    if (stopping_) return;
    const JobId id = *NextRunnable();
    runnable_.Pop(id == kBatch ? kTiny : jobs_.at(id).job->request.caller);
    // The end of one burst can bring several callers back within their shares.
    if (NextRunnable() != nullptr) work_added_.NotifyOne();
    batch_offered_ &= id != kBatch;
    id == kBatch ? RunBatch() : RunBurst(id);
  }
}

const JobId* Scheduler::NextRunnable() const {
  return runnable_.Next([this](std::string_view caller, JobId) {
    mutex_.AssumeHeld();
    return bursts_.MayBorrow(caller, 1);
  });
}

Job& Scheduler::MarkRunning(JobId id) {
  Entry& entry = jobs_.at(id);
  entry.state = State::kRunning;
  entry.woken = false;
  entry.has_run = true;
  return *entry.job;
}

void Scheduler::RunBurst(JobId id) {
  Job& job = MarkRunning(id);
  bursts_.Add(job.request.caller, 1);
  absl::StatusOr<BurstOutcome> outcome;
  {
    const MutexUnlock unlock(mutex_);
    outcome = executor_->Advance(job);
  }
  bursts_.Add(job.request.caller, -1);
  // The end of a burst can bring its caller back within its share, and this thread may be no
  // worker.
  if (NextRunnable() != nullptr) work_added_.NotifyOne();
  ApplyOutcome(id, outcome);
}

void Scheduler::RunBatch() {
  absl::InlinedVector<JobId, kMaxShortJobs> ids;
  absl::InlinedVector<Job*, kMaxShortJobs> jobs;
  if (owed_ == 0) owed_ = tiny_.size();
  int64_t bytes = 0;
  double work = 0;
  while (!tiny_.empty() && ids.size() < kMaxShortJobs) {
    const Entry& next = jobs_.at(*tiny_.Next([](std::string_view, JobId) { return true; }));
    bytes += next.slot_bytes.value_or(0);
    work += next.job->placement.WorkAtWorst();
    if (bytes > kSlotBytes || work > kMaxShortWork) break;
    jobs.push_back(&MarkRunning(ids.emplace_back(tiny_.Pop(next.job->request.caller))));
  }
  owed_ = std::min(owed_ - std::min(owed_, ids.size()), tiny_.size());
  std::vector<absl::Status> outcomes;
  ++batches_running_;
  OfferBatch();
  if (!jobs.empty()) {
    const MutexUnlock unlock(mutex_);
    outcomes = executor_->RunBatch(jobs);
  }
  --batches_running_;
  // Answering takes longer than computing, so the next batch need not wait for it.
  OfferBatch();
  for (size_t i = 0; i < ids.size(); ++i) {
    ApplyOutcome(
        ids[i], outcomes[i].ok() ? absl::StatusOr<BurstOutcome>(BurstOutcome::kDone) : outcomes[i]);
  }
}

void Scheduler::ApplyOutcome(JobId id, const absl::StatusOr<BurstOutcome>& outcome) {
  Entry& entry = jobs_.at(id);
  // A cancellation must not hide a device fault.
  if (!outcome.ok() && !absl::IsCancelled(outcome.status())) {
    Finish(id, outcome.status());
  } else if (entry.job->cancelled || *outcome == BurstOutcome::kDone) {
    Finish(id, absl::Status(entry.cancellation));
  } else if (*outcome == BurstOutcome::kYielded || entry.woken) {
    MakeRunnable(id);
  } else {
    entry.state = State::kWaiting;
  }
}

void Scheduler::MakeRunnable(JobId id) {
  Entry& entry = jobs_.at(id);
  entry.state = State::kRunnable;
  if (entry.slot_bytes) {
    tiny_.Push(entry.job->request.caller, id);
    OfferBatch();
  } else {
    runnable_.Push(entry.job->request.caller, id);
    work_added_.NotifyOne();
  }
}

void Scheduler::OfferBatch() {
  const size_t least = batches_running_ == 0 ? 1 : kMaxShortJobs;
  if (batch_offered_ || batches_running_ == kMaxBatches || tiny_.size() < least) return;
  batch_offered_ = true;
  runnable_.Push(kTiny, kBatch, /*at_once=*/owed_ > 0);
  work_added_.NotifyOne();
}

bool Scheduler::AdmitWaiting(std::optional<JobId> own) {
  // An evicted job goes to a worker too, which ends it at once.
  for (const auto& [id, reason] : admission_.Evict()) {
    jobs_.at(id).cancellation = reason;
    jobs_.at(id).job->cancelled = true;
    MakeRunnable(id);
  }
  bool admitted = false;
  for (const JobId id : admission_.Admit(Clock::now())) {
    admitted |= id == own;
    if (id != own) MakeRunnable(id);
  }
  return admitted;
}

void Scheduler::HandOverKept(Job& job) {
  for (const Plan::Port& output : job.plan.outputs) {
    if (!job.plan.values[output.value].kept) continue;
    const int buffer = job.placement.buffer_of[output.value];
    const int64_t bytes = buffer == Placement::kNone ? 0 : job.placement.buffer_bytes[buffer];
    const auto free = [this, bytes, owner = job.request.owner,
                       memory = std::make_shared<Buffer>(job.TakeBuffer(output.value))](char*) {
      memory->reset();
      const MutexLock lock(mutex_);
      admission_.Unstore(owner, bytes);
      last_used_ = Clock::now();
      AdmitWaiting();
    };
    job.report.kept.push_back({{job.AddressOf(output.value), free}, info().index});
  }
}

void Scheduler::Finish(JobId id, const absl::Status& status) {
  std::unique_ptr<Job> job = std::move(jobs_.at(id).job);
  const bool admitted = jobs_.extract(id).mapped().state != State::kQueued;
  // The memory has to be free before admission gives it away. A job that is still queued has none,
  // and must leave the queue before the mutex is let go.
  if (admitted) {
    const MutexUnlock unlock(mutex_);
    if (status.ok()) HandOverKept(*job);
    job->Release();
  }
  admission_.Remove(id, status.ok());
  load_ -= job->placement.device_bytes;
  last_used_ = Clock::now();
  AdmitWaiting();

  const MutexUnlock unlock(mutex_);
  job->Release();
  job->report.total_ms = MillisecondsSince(job->accepted_at);
  job->request.done(status.ok() ? absl::StatusOr<Report>(std::move(job->report)) : status);
  job.reset();
}

}  // namespace gpulane
