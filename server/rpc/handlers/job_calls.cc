#include "server/rpc/handlers/job_calls.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/quote.h"
#include "base/reason.h"
#include "base/status_macros.h"

namespace gpulane::server {
namespace {

// Which calls one caller may see and cancel.
class Viewer {
 public:
  static absl::StatusOr<Viewer> For(const Call& asker) {
    if (asker.resources().owner.empty() && asker.peer()->forwarded)
      return absl::PermissionDeniedError("a caller behind a proxy needs credentials to see jobs");
    return Viewer(asker);
  }

  bool MaySee(const Call& call) {
    if (asker_.IsOperator()) return true;
    const std::string& name = asker_.resources().owner;
    if (call.resources().owner != name) return false;
    if (!name.empty()) return true;
    const Peer &theirs = *call.peer(), &own = *asker_.peer();
    // A call can outlast its connection, whose address may then be another's.
    if (const std::optional<uid_t> user = UserOf(theirs), asking = UserOf(own); user && asking)
      return user == asking;
    return !theirs.by_ticket && theirs.connection == own.connection;
  }

  std::optional<uid_t> UserOf(const Peer& peer) {
    if (peer.process) return peer.process->uid;
    if (!peer.IsOnThisHost()) return std::nullopt;
    if (!tcp_users_) tcp_users_ = UsersConnectedTo(asker_.state().ports.get());
    const auto found = tcp_users_->find(HostAndPortOf(peer.address));
    return found != tcp_users_->end() ? std::optional(found->second) : std::nullopt;
  }

 private:
  explicit Viewer(const Call& asker) : asker_(asker) {}

  const Call& asker_;
  std::optional<absl::flat_hash_map<std::string, uid_t>> tcp_users_;
};

v1::JobState Encode(JobStatus::State state) {
  switch (state) {
    case JobStatus::State::kQueued: return v1::JOB_STATE_QUEUED;
    case JobStatus::State::kRunning: return v1::JOB_STATE_RUNNING;
    case JobStatus::State::kWaiting: return v1::JOB_STATE_WAITING;
  }
  std::abort();
}

v1::Job Encode(const Call& call, const Call::Work& work) {
  v1::Job job;
  job.set_request_id(call.request_id());
  job.set_method(call.rpc().name);
  job.set_caller(Sanitize(call.resources().owner));
  job.set_peer(Sanitize(call.peer()->address));
  for (const std::string_view step : work.steps) job.add_steps(step);
  job.set_state(work.job ? Encode(work.job->state) : v1::JOB_STATE_WAITING);
  job.set_age_seconds(call.age_seconds());
  job.set_kernel_seconds(call.kernel_seconds());
  if (!work.job) return job;
  job.set_device(work.job->device);
  job.set_memory_bytes(work.job->memory_bytes);
  if (call.rpc().kind != Rpc::Kind::kFlow) job.set_progress(work.job->progress);
  return job;
}

// Looks each name up once.
void AddNames(v1::ListJobsResponse& listed) {
  std::map<uid_t, std::string> users;
  std::map<pid_t, std::string> processes;
  const auto name_of = [](auto& known, auto number, auto look_up) {
    const auto [entry, added] = known.try_emplace(number);
    if (added) entry->second = Sanitize(look_up(number));
    return entry->second;
  };
  for (v1::Job& job : *listed.mutable_jobs()) {
    if (job.has_uid()) job.set_user(name_of(users, job.uid(), NameOfUser));
    if (job.has_pid()) job.set_process(name_of(processes, job.pid(), NameOfProcess));
  }
}

}  // namespace

absl::StatusOr<v1::ListJobsResponse> ListJobs(const Call& asker) {
  ASSIGN_OR_RETURN(Viewer viewer, Viewer::For(asker));
  v1::ListJobsResponse listed;
  listed.set_is_operator(asker.IsOperator());
  std::map<std::string, v1::CallerTotals> totals = TotalsByCaller(asker.state());
  for (const auto& monitored : asker.state().calls->Watched()) {
    const Call& call = monitored->call();
    const std::optional<Call::Work> work = call.CurrentWork();
    if (!work || !viewer.MaySee(call)) continue;
    v1::Job& job = *listed.add_jobs() = Encode(call, *work);
    const Peer& peer = *call.peer();
    if (const std::optional<uid_t> user = viewer.UserOf(peer)) {
      job.set_uid(*user);
      if (peer.process && peer.process->pid != 0) job.set_pid(peer.process->pid);
    }
    v1::CallerTotals& own = totals[call.resources().owner];
    own.set_jobs(own.jobs() + 1);
    if (job.state() != v1::JOB_STATE_QUEUED)
      own.set_job_bytes(own.job_bytes() + job.memory_bytes());
  }
  std::sort(listed.mutable_jobs()->begin(), listed.mutable_jobs()->end(),
            [](const v1::Job& a, const v1::Job& b) { return a.age_seconds() > b.age_seconds(); });
  AddNames(listed);
  for (auto& [name, own] : totals) {
    if (own.ByteSizeLong() == 0 || !(listed.is_operator() || name == asker.resources().owner))
      continue;
    own.set_caller(Sanitize(name));
    *listed.add_callers() = std::move(own);
  }
  return listed;
}

absl::Status CancelJob(const Call& asker, std::string_view request_id) {
  if (request_id.empty()) return InvalidArgument("request_id is required");
  ASSIGN_OR_RETURN(Viewer viewer, Viewer::For(asker));
  for (const auto& monitored : asker.state().calls->Watched()) {
    const Call& call = monitored->call();
    if (call.request_id() != request_id || !call.CurrentWork() || !viewer.MaySee(call)) continue;
    // Not CANCELLED, which clients take for a daemon that has dropped the call, and try again.
    monitored->Abort(
        asker.IsOperator()
            ? WithReason(kCancelledByOperator, absl::AbortedError("an operator cancelled the call"))
            : WithReason(kCancelledByCaller,
                         absl::AbortedError("its own caller cancelled the call, with CancelJob")));
    asker.state().log->Write(
        asker.AuditLine("job_cancelled", call.resources().owner).Add("request_id", request_id));
    return absl::OkStatus();
  }
  return WithReason(
      kUnknownJob, absl::NotFoundError(absl::StrCat("no job has the request id ", Quote(request_id),
                                                    ": it has ended, or is another caller's")));
}

}  // namespace gpulane::server
