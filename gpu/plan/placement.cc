#include "gpu/plan/placement.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <set>
#include <utility>

#include "base/reason.h"
#include "base/status_macros.h"
#include "gpu/array/host_device.h"

namespace gpulane {
namespace {

// Overlapping kernels with the copies is not worth more than this part of the device's memory.
constexpr int64_t kOverlapShare = 4;

// Exported memory is used in place only by kernels that another process's writes cannot mislead.
std::vector<bool> ExternalValues(const Plan& plan, int device, const Placement& placement) {
  std::vector<bool> needs_privacy(plan.values.size());
  for (size_t index = 0; index < plan.kernels.size(); ++index) {
    const Plan::Kernel& kernel = plan.kernels[index];
    // It gets another method once its lengths are known.
    const auto bounded = [&](ValueId id) { return plan.values[id].bound != 0; };
    if (placement.kernels[index].method.race_safe && std::ranges::none_of(kernel.operands, bounded))
      continue;
    for (const ValueId id : kernel.operands) needs_privacy[id] = true;
    for (const ValueId id : kernel.results) needs_privacy[id] = true;
  }
  std::vector<bool> external(plan.values.size());
  for (size_t id = 0; id < external.size(); ++id) {
    const Plan::Value& value = plan.values[id];
    const ExternalMemory* location = value.LocationOn(device);
    if (location == nullptr) continue;
    const bool aligned = reinterpret_cast<uintptr_t>(location->address.get()) % kAlignment == 0;
    external[id] = !location->exported || (aligned && !needs_privacy[id] && !value.kept);
  }
  return external;
}

// Puts neighbouring kernels in one group while each can work on what has arrived so far.
void GroupForOverlap(const Plan& plan, int device, Placement& placement) {
  std::vector<bool> arriving(plan.values.size());
  for (const Plan::Port& input : plan.inputs) arriving[input.value] = true;
  for (size_t id = 0; id < arriving.size(); ++id) {
    if (plan.values[id].origin && plan.values[id].LocationOn(device) == nullptr)
      arriving[id] = true;
  }
  int overlap_group = -1;
  bool previous_piecewise = false;
  for (size_t index = 0; index < plan.kernels.size(); ++index) {
    const Plan::Kernel& kernel = plan.kernels[index];
    bool piecewise = false;
    if (kernel.cut.total_rows() > 1 && !placement.kernels[index].method.whole) {
      for (size_t i = 0; i < kernel.operands.size(); ++i) {
        piecewise |= kernel.cut.IsPiecewise(i) && arriving[kernel.operands[i]];
      }
    }
    for (const ValueId result : kernel.results) arriving[result] = piecewise;
    if (!(std::exchange(previous_piecewise, piecewise) && piecewise)) ++overlap_group;
    placement.kernels[index].overlap_group = overlap_group;
  }
}

std::vector<ValueId> HomesOf(const Plan& plan, const Placement& placement) {
  std::vector<ValueId> homes(plan.values.size());
  std::iota(homes.begin(), homes.end(), 0);
  for (size_t index = 0; index < plan.kernels.size(); ++index) {
    const Plan::Kernel& kernel = plan.kernels[index];
    const Plan::Value& result = plan.values[kernel.results[0]];
    if (placement.kernels[index].method.in_place && !result.kept &&
        !placement.external[kernel.results[0]])
      homes[kernel.results[0]] = homes[kernel.operands[0]];
  }
  return homes;
}

// Gives each value and each group's scratch a buffer, and reuses those that have become free.
class BufferPlanner {
 public:
  BufferPlanner(const Plan& plan, Placement& placement) : placement_(placement) {
    placement.buffer_of.assign(plan.values.size(), Placement::kNone);
    placement.buffer_bytes.clear();
    placement.kept_bytes = 0;
    // Inputs may arrive at any time, and whatever leaves may have to wait for its reader.
    for (ValueId id = 0; id < std::ssize(plan.values); ++id) {
      const Plan::Value& value = plan.values[id];
      const bool own = value.used && placement.home_of[id] == id && !placement.external[id];
      lifetimes_.push_back(
          {own ? value.spec.bytes() : 0, 0, kForever, &placement.buffer_of[id], value.kept});
    }
    for (size_t index = 0; index < plan.kernels.size(); ++index) {
      const Plan::Kernel& kernel = plan.kernels[index];
      Placement::Kernel& placed = placement.kernels[index];
      for (const ValueId id : kernel.written()) lifetimes_[id].first = placed.overlap_group;
      for (const ValueId id : kernel.results) UseUntil(id, placed.overlap_group);
      for (const ValueId id : kernel.operands) UseUntil(id, placed.overlap_group);
      lifetimes_.push_back({placed.method.scratch_bytes, placed.overlap_group, placed.overlap_group,
                            &placed.scratch});
    }
    for (const Plan::Port& output : plan.outputs) UseUntil(output.value, kForever);
  }

  void Assign() && {
    std::erase_if(lifetimes_, [](const Lifetime& lifetime) { return lifetime.bytes == 0; });
    std::ranges::stable_sort(lifetimes_, {}, [](const Lifetime& lifetime) {
      return std::pair(lifetime.first, -lifetime.bytes);
    });
    for (const Lifetime& lifetime : lifetimes_) {
      for (; !busy_.empty() && busy_.begin()->first < lifetime.first; busy_.erase(busy_.begin())) {
        free_.emplace(placement_.buffer_bytes[busy_.begin()->second], busy_.begin()->second);
      }
      const int64_t bytes = RoundUp(lifetime.bytes, kAlignment);
      *lifetime.buffer = Take(bytes, lifetime.kept);
      if (lifetime.kept) placement_.kept_bytes += bytes;
      busy_.emplace(lifetime.last, *lifetime.buffer);
    }
    placement_.device_bytes =
        std::reduce(placement_.buffer_bytes.begin(), placement_.buffer_bytes.end());
  }

 private:
  static constexpr int kForever = std::numeric_limits<int>::max();

  struct Lifetime {
    int64_t bytes;
    // In groups.
    int first;
    int last;
    int* buffer;
    bool kept = false;
  };

  void UseUntil(ValueId value, int group) { lifetimes_[placement_.home_of[value]].last = group; }

  // The smallest free buffer that is large enough, or else the largest, grown. A small value leaves
  // a much larger buffer for the large ones to come, and a kept one takes none
  // that is larger than itself.
  int Take(int64_t bytes, bool kept) {
    auto found = free_.lower_bound({bytes, 0});
    if (found == free_.end() && !free_.empty()) --found;
    if (found == free_.end() || found->first / (kept ? 1 : 16) > bytes) {
      placement_.buffer_bytes.push_back(bytes);
      return static_cast<int>(placement_.buffer_bytes.size()) - 1;
    }
    const int buffer = free_.extract(found).value().second;
    placement_.buffer_bytes[buffer] = std::max(placement_.buffer_bytes[buffer], bytes);
    return buffer;
  }

  Placement& placement_;
  std::vector<Lifetime> lifetimes_;
  // Buffers by their size, and by the last group that uses them.
  std::set<std::pair<int64_t, int>> free_;
  std::set<std::pair<int, int>> busy_;
};

}  // namespace

double Placement::TotalWork() const {
  double work = 0;
  for (const Kernel& kernel : kernels) work += kernel.work;
  return work;
}

double Placement::WorkAtWorst() const {
  double work = TotalWork();
  for (const Kernel& kernel : kernels) work += kernel.method.cost.at_worst();
  return work;
}

absl::StatusOr<Placement::Kernel> ChooseMethod(const Plan& plan, const Plan::Kernel& kernel,
                                               const Device& device) {
  const absl::StatusOr<Method> method = device.Choose(kernel.op, plan.OperandsOf(kernel.operands));
  if (absl::IsInvalidArgument(method.status()))
    return WithReason(kUnsupportedAlgorithm, method.status());
  RETURN_IF_ERROR(method.status());
  int64_t bytes = 0;
  for (const std::vector<ValueId>* values : {&kernel.operands, &kernel.results}) {
    for (const ValueId id : *values) bytes += plan.values[id].spec.bytes();
  }
  return Placement::Kernel{*method, method->cost.Work(bytes)};
}

absl::StatusOr<Placement> Place(const Plan& plan, const Device& device) {
  Placement placement;
  for (const Plan::Kernel& kernel : plan.kernels) {
    ASSIGN_OR_RETURN(const Placement::Kernel placed,
                     Within(plan.LabelOf(kernel), ChooseMethod(plan, kernel, device)));
    placement.kernels.push_back(placed);
  }
  placement.external = ExternalValues(plan, device.info().index, placement);
  placement.home_of = HomesOf(plan, placement);
  GroupForOverlap(plan, device.info().index, placement);
  BufferPlanner(plan, placement).Assign();
  if (placement.device_bytes <= device.info().memory_budget / kOverlapShare) return placement;

  Placement frugal = placement;
  for (int index = 0; index < std::ssize(frugal.kernels); ++index)
    frugal.kernels[index].overlap_group = index;
  BufferPlanner(plan, frugal).Assign();
  return frugal.device_bytes < placement.device_bytes ? frugal : placement;
}

absl::StatusOr<Placement> Placements::On(const Plan& plan, const Device& device) {
  const MutexLock lock(mutex_);
  const int index = device.info().index;
  if (const auto known = by_device_.find(index); known != by_device_.end()) return known->second;
  ASSIGN_OR_RETURN(Placement placement, Place(plan, device));
  return by_device_[index] = std::move(placement);
}

std::vector<std::string> AlgorithmsOf(const Plan& plan, const Placement& placement) {
  std::vector<std::string> algorithms(plan.steps.size());
  for (size_t index = 0; index < plan.kernels.size(); ++index) {
    const std::vector<int>& owners = plan.kernels[index].owners;
    const std::string_view name =
        owners.size() > 1 ? "fused" : placement.kernels[index].method.algorithm;
    for (const int step : owners) {
      std::string& names = algorithms[step];
      if (names != name) absl::StrAppend(&names, names.empty() ? "" : "+", name);
    }
  }
  return algorithms;
}

}  // namespace gpulane
