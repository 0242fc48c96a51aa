#include "gpu/device/cpu/cpu_lane.h"

#include <chrono>
#include <cstring>
#include <deque>
#include <future>
#include <thread>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "base/clock.h"
#include "base/mutex.h"

namespace gpulane {
namespace {

using Milliseconds = std::chrono::duration<double, std::milli>;

// When a lane reached an event, and how the kernels before that had ended.
struct Mark {
  Clock::time_point time;
  absl::Status failure;
};

struct CpuEvent final : Event {
  explicit CpuEvent(std::shared_future<Mark> mark) : reached(std::move(mark)) {}

  absl::Status Wait() const override { return reached.get().failure; }

  bool Reached() const override {
    return reached.wait_for(Clock::duration()) == std::future_status::ready;
  }

  absl::StatusOr<double> MillisecondsSince(const Event& earlier) const override {
    const Mark& start = static_cast<const CpuEvent&>(earlier).reached.get();
    return Milliseconds(reached.get().time - start.time).count();
  }

  absl::StatusOr<double> Timestamp() const override {
    return Milliseconds(reached.get().time.time_since_epoch()).count();
  }

  std::shared_future<Mark> reached;
};

class CpuLane final : public Lane {
 public:
  explicit CpuLane(CpuContext context) : context_(context), thread_([this] { Work(); }) {}

  ~CpuLane() override {
    Push(nullptr);
    thread_.join();
  }

  absl::Status CopyIn(void* device, const void* host, int64_t bytes) override {
    // A kernel that stopped early has left in its results what another job had there.
    Push([=, this] {
      if (failure_.ok()) std::memcpy(device, host, bytes);
    });
    return absl::OkStatus();
  }

  absl::Status CopyOut(void* host, const void* device, int64_t bytes) override {
    return CopyIn(host, device, bytes);
  }

  absl::Status CopyFrom(int /*source*/, void* to, const void* from, int64_t bytes) override {
    return CopyIn(to, from, bytes);
  }

  absl::Status Launch(const Op& op, const KernelArgs& args) override {
    Push([this, op, args] { failure_.Update(op.Run(context_, args)); });
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Event>> Record() override {
    std::promise<Mark> reached;
    auto event = std::make_unique<CpuEvent>(reached.get_future());
    Push([this, reached = std::move(reached)]() mutable {
      reached.set_value({Clock::now(), failure_});
    });
    return event;
  }

  absl::Status After(const Event& event) override {
    Push([this, reached = static_cast<const CpuEvent&>(event).reached] {
      failure_.Update(reached.get().failure);
    });
    return absl::OkStatus();
  }

  absl::Status Drain() override {
    std::promise<absl::Status> drained;
    std::future<absl::Status> status = drained.get_future();
    Push([this, drained = std::move(drained)]() mutable {
      drained.set_value(std::exchange(failure_, absl::OkStatus()));
    });
    return status.get();
  }

 private:
  // An empty task ends the thread.
  using Task = absl::AnyInvocable<void()>;

  void Push(Task task) {
    const MutexLock lock(mutex_);
    tasks_.push_back(std::move(task));
    task_added_.NotifyOne();
  }

  Task Pop() {
    const MutexLock lock(mutex_);
    while (tasks_.empty()) task_added_.Wait(mutex_);
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    return task;
  }

  void Work() {
    while (Task task = Pop()) task();
  }

  const CpuContext context_;
  absl::Status failure_;  // Only the lane's thread touches it.
  Mutex mutex_;
  CondVar task_added_;
  std::deque<Task> tasks_ ABSL_GUARDED_BY(mutex_);
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Lane> NewCpuLane(CpuContext context) { return std::make_unique<CpuLane>(context); }

}  // namespace gpulane
