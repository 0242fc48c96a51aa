#include "gpu/exec/job.h"

#include <algorithm>
#include <utility>

#include "absl/time/time.h"
#include "base/limit.h"
#include "base/reason.h"
#include "base/status_macros.h"

namespace gpulane {

Job::Job(JobRequest accepted, Placement placed, const DeviceInfo& device)
    : request(std::move(accepted)),
      placement(std::move(placed)),
      ready_bytes(plan.values.size()),
      rows_done(plan.kernels.size()),
      report{.device = &device},
      addresses_(plan.values.size()) {
  using Kind = Readback::Kind;
  for (int index = 0; index < std::ssize(plan.kernels); ++index) {
    const Plan::Kernel& kernel = plan.kernels[index];
    if (kernel.flag) readbacks.push_back({*kernel.flag, Kind::kCheck, index});
    if (kernel.length) readbacks.push_back({*kernel.length, Kind::kLength, index});
    if (!AllHaveShapes(kernel.operands)) awaiting_shapes_.push_back(index);
  }
  for (int port = 0; port < std::ssize(plan.outputs); ++port) {
    const ValueId value = plan.outputs[port].value;
    if (!plan.values[value].kept) readbacks.push_back({value, Kind::kOutput, port});
  }
  // Later ones first: a step can start on part of its data only once it has all of its mask.
  for (ValueId id = static_cast<ValueId>(plan.values.size()) - 1; id >= 0; --id) {
    const Plan::Value& value = plan.values[id];
    if (!value.origin || !value.used) continue;
    if (placement.external[id] && !value.target) {
      ready_bytes[id] = SizeOf(id);
    } else {
      fetched.push_back(id);
    }
  }
  for (const Plan::Step& step : plan.steps) report.steps.push_back({step.operation});
  NameAlgorithms();
}

absl::Status Job::Start(Device& device, char* memory) {
  if (std::exchange(device_, &device) != nullptr) return absl::OkStatus();
  report.queue_ms = MillisecondsSince(accepted_at);
  buffers_.resize(placement.buffer_bytes.size());
  for (const Plan::Port& output : plan.outputs) {
    const int buffer = placement.buffer_of[output.value];
    if (!plan.values[output.value].kept || buffer == Placement::kNone) continue;
    const int64_t bytes = placement.buffer_bytes[buffer];
    ASSIGN_OR_RETURN(buffers_[buffer], request.allocate_kept ? request.allocate_kept(device, bytes)
                                                             : device.Allocate(bytes));
  }
  if (const int64_t bytes = placement.shared_bytes(); memory == nullptr && bytes > 0) {
    ASSIGN_OR_RETURN(shared_, device.Allocate(bytes));
    memory = static_cast<char*>(shared_.get());
  }
  for (size_t buffer = 0; buffer < buffers_.size(); ++buffer) {
    if (buffers_[buffer] != nullptr) continue;
    buffers_[buffer] = Buffer(memory, [](void*) {});
    memory += placement.buffer_bytes[buffer];
  }
  LocateValues();
  return absl::OkStatus();
}

void Job::LocateValues() {
  for (size_t value = 0; value < addresses_.size(); ++value) {
    const ValueId home = placement.home_of[value];
    addresses_[value] = placement.external[home]
                            ? plan.values[home].LocationOn(report.device->index)->address.get()
                            : AddressOfBuffer(placement.buffer_of[home]);
  }
}

Buffer Job::TakeBuffer(ValueId value) {
  const int buffer = placement.buffer_of[value];
  return buffer == Placement::kNone ? Buffer() : std::move(buffers_[buffer]);
}

void Job::Release() {
  buffers_.clear();
  shared_.reset();
  prepared.clear();
  for (Plan::Value& value : request.plan.values) value.origin = value.target = std::nullopt;
}

void Job::BeginBurst() { burst_began_ = Clock::now(); }

void Job::EndBurst() {
  if (burst_began_) run_time_ += Clock::now() - *burst_began_;
  burst_began_.reset();
  progress_ = WorkShareDone();
  PassOnKernelTime();
}

void Job::PassOnKernelTime() {
  const double gained = report.kernel_ms - std::exchange(kernel_ms_passed_on_, report.kernel_ms);
  if (gained > 0 && request.on_kernel_time) request.on_kernel_time(gained);
}

double Job::WorkShareDone() const {
  double done = 0;
  double total = 0;
  const auto add = [&](double work, int64_t part, int64_t whole) {
    if (whole == 0) return;
    total += work;
    done += work * static_cast<double>(part) / static_cast<double>(whole);
  };
  const auto add_copy = [&](ValueId value, int64_t bytes) {
    add(Cost::Passes(1).Work(SizeOf(value)), bytes, SizeOf(value));
  };
  for (size_t index = 0; index < plan.kernels.size(); ++index)
    add(placement.kernels[index].work, rows_done[index], plan.kernels[index].cut.total_rows());
  for (const Plan::Port& input : plan.inputs) add_copy(input.value, ready_bytes[input.value]);
  for (const ValueId value : fetched) add_copy(value, ready_bytes[value]);
  for (const Readback& readback : readbacks) add_copy(readback.value, readback.sent);
  return total > 0 ? done / total : 0;
}

absl::Status Job::Interruption() const {
  if (cancelled) return absl::CancelledError("the call was cancelled");
  const Clock::time_point now = Clock::now();
  if (now >= request.deadline) return absl::DeadlineExceededError("the deadline passed");
  if (request.max_run_time > Clock::duration() &&
      run_time_ + (now - burst_began_.value_or(now)) > request.max_run_time) {
    const std::string limit = absl::FormatDuration(absl::FromChrono(request.max_run_time));
    return PastLimit(Limit::kRunTime,
                     WithReason(kRanTooLong, absl::DeadlineExceededError(
                                                 "a call may run on the device for " + limit)));
  }
  if (charged_ <= request.spare_work) return absl::OkStatus();
  return PastLimit(
      Limit::kWork,
      Exhausted(kTooMuchWork,
                "this call's infinities or huge values take more work than one may ask for"));
}

absl::Status Job::Charge(double multiply_adds) const {
  if (multiply_adds > 0) charged_ += multiply_adds;
  return Interruption();
}

bool Job::Complete() const {
  // Every value, so that no output can be kept with what its memory held before.
  for (ValueId value = 0; value < std::ssize(plan.values); ++value) {
    if (plan.values[value].used && !Whole(value) && !plan.only_allocates) return false;
  }
  return next_kernel == std::ssize(plan.kernels) && announced == std::ssize(plan.outputs) &&
         std::ranges::all_of(readbacks, [&](const Readback& readback) {
           return readback.sent == SizeOf(readback.value);
         });
}

KernelArgs Job::ArgsOf(int index) const {
  const auto view = [&](ValueId value) {
    return View{plan.values[value].AsOperand(), AddressOf(value)};
  };
  const Placement::Kernel& placed = placement.kernels[index];
  KernelArgs args{.method = placed.method, .scratch = AddressOfBuffer(placed.scratch)};
  for (const ValueId value : plan.kernels[index].operands) args.operands.push_back(view(value));
  for (const ValueId value : plan.kernels[index].written()) args.results.push_back(view(value));
  return args;
}

absl::Status Job::Launch(int index, std::span<const Part> parts, Lane& lane,
                         const WorkMeter* meter) {
  KernelArgs args = ArgsOf(index);
  args.meter = meter;
  const auto lent = prepared.find(index);
  for (const Part& part : parts) {
    args.part = part;
    if (lent != prepared.end())
      args.prepared = {lent->second.memory->get(), std::exchange(lent->second.ready, true)};
    RETURN_IF_ERROR(lane.Launch(plan.kernels[index].op, args));
  }
  return absl::OkStatus();
}

absl::Status Job::TakeWord(const Readback& readback, std::string_view bytes) {
  int64_t number = 0;
  bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
  if (readback.kind == Readback::Kind::kLength) return SetLength(readback.index, number);
  const Plan::Kernel& kernel = plan.kernels[readback.index];
  return number == 0 ? absl::OkStatus() : Within(plan.LabelOf(kernel), kernel.error);
}

absl::Status Job::SetLength(int index, int64_t length) {
  for (const ValueId result : plan.kernels[index].results) {
    Shape shape = plan.values[result].spec.shape;
    shape[0] = length;
    RETURN_IF_ERROR(SetShape(result, shape));
    ready_bytes[result] = SizeOf(result);
  }
  // In order, because each may give shapes to the operands of later ones.
  for (const int later : std::exchange(awaiting_shapes_, {})) {
    if (AllHaveShapes(plan.kernels[later].operands)) {
      RETURN_IF_ERROR(Within(plan.LabelOf(plan.kernels[later]), Replan(later)));
    } else {
      awaiting_shapes_.push_back(later);
    }
  }
  NameAlgorithms();
  return absl::OkStatus();
}

bool Job::AllHaveShapes(std::span<const ValueId> values) const {
  return std::ranges::all_of(values, [&](ValueId value) { return HasShape(value); });
}

absl::Status Job::SetShape(ValueId id, const Shape& shape) {
  Plan::Value& value = request.plan.values[id];
  const ArraySpec exact{value.spec.dtype, shape};
  if (!exact.Validate().ok() || exact.bytes() > value.spec.bytes()) {
    return absl::InternalError("a result outgrew its bound, " + value.spec.ToString());
  }
  value.spec = exact;
  value.bound = 0;
  return absl::OkStatus();
}

absl::Status Job::Replan(int index) {
  Plan::Kernel& kernel = request.plan.kernels[index];
  ASSIGN_OR_RETURN(const Signature signature, kernel.op.Describe(plan.OperandsOf(kernel.operands)));
  kernel.cut = signature.cut;
  kernel.error = signature.data_error;
  for (size_t i = 0; i < kernel.results.size(); ++i) {
    int& bound = request.plan.values[kernel.results[i]].bound;
    const int uncounted = bound;
    RETURN_IF_ERROR(SetShape(kernel.results[i], signature.results[i].spec.shape));
    if (signature.counted) bound = uncounted;
  }

  Placement::Kernel& placed = placement.kernels[index];
  const int64_t planned = placed.method.scratch_bytes;
  ASSIGN_OR_RETURN(const Placement::Kernel chosen, ChooseMethod(plan, kernel, *device_));
  placed.method = chosen.method;
  placed.work = chosen.work;
  if (placed.method.scratch_bytes > planned) {
    // A shorter array can suit another algorithm. That is rare and small, so it goes unreserved.
    placed.scratch = static_cast<int>(buffers_.size());
    ASSIGN_OR_RETURN(buffers_.emplace_back(), device_->Allocate(placed.method.scratch_bytes));
  }
  return absl::OkStatus();
}

void Job::NameAlgorithms() {
  std::vector<std::string> algorithms = AlgorithmsOf(plan, placement);
  for (size_t step = 0; step < algorithms.size(); ++step)
    report.steps[step].algorithm = std::move(algorithms[step]);
}

}  // namespace gpulane
