// What an operation is told and what it answers. See op.h for the methods that every one has.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "gpu/array/array_spec.h"
#include "gpu/ops/axis_map.h"
#include "gpu/ops/cut.h"
#include "gpu/ops/flow_rule.h"

namespace gpulane {

struct CpuContext;
struct CudaContext;

// Names an array in a plan.
using ValueId = int;

// An operand as planning sees it.
struct Operand {
  ArraySpec spec;
  bool weak = false;
  // The elements, in host memory, if they are few and came with the plan.
  const void* constant = nullptr;
  // Its lengths depend on the data, and `spec` has only their upper bounds. The operation is asked
  // again once they are known. Until then it lets pass what may yet turn out right, and gives upper
  // bounds itself.
  bool bounded = false;
  // It held integers before the plan cast it to floats.
  bool integral = false;
  // In a flow, its rows come a few at a time.
  bool flows = false;
};
using Operands = std::span<const Operand>;

// The type in which to combine two operands.
absl::StatusOr<DType> CommonType(const Operand& a, const Operand& b);

// Refuses complex numbers. `field` is for the error.
absl::Status CheckOrdered(std::string_view field, const Operand& operand);

// Checks that the operand called `field` has the shape of the step's input.
absl::Status CheckSameShape(std::string_view field, const Operand& operand, const Operand& input);

// For an operation that works along `axis` of its operands, or with none on all of their elements:
// whether that combines different rows.
bool CrossesRows(std::optional<int> axis, const Operand& input);

// The rule of such an operation if it can carry nothing from one row to the next.
absl::StatusOr<FlowRule> FlowByRowUnlessAlong(std::optional<int> axis, Operands operands);

// Refusals to flow.
absl::Status NeedsAllRows();
absl::Status CheckAllFlow(Operands operands);

// What an operation makes of its operands, on any device.
struct Signature {
  struct Result {
    std::string_view name;
    ArraySpec spec;
    // The type that the caller gets, if the kernel writes another.
    std::optional<DType> cast_to;
  };

  // A number that the kernel reads in place of an operand of one element.
  struct StandIn {
    int operand;
    double number;
  };

  // The types that the kernel reads. The plan casts operands of other types.
  std::vector<DType> operand_types;
  std::vector<Result> results;
  Cut cut;
  // An error that only the data can reveal. Unless this is OK, the kernel gets one more result, a
  // single int32, and the job fails with this status if the kernel leaves anything but 0 there.
  absl::Status data_error;
  // The results have the same first length, which depends on the data and is at most that stated.
  // The kernel gets one more result, a single int64, in which it leaves that length.
  bool counted = false;
  std::optional<StandIn> stand_in;
};

// How long an algorithm takes, which prices a request and decides how its launches are sliced.
class Cost {
 public:
  // Like that many passes over its operands and results. It is launched whole.
  static Cost Passes(double passes) { return {passes, 0}; }

  // Those, and arithmetic that may take far longer. It is launched a slice of its Cut's rows at a
  // time, so that it can be cancelled and lets other jobs run.
  static Cost Arithmetic(double multiply_adds, double passes = 1) {
    return {passes, multiply_adds};
  }

  // In multiply-adds, for operands and results of so many bytes. A pass over a byte counts as 8,
  // which is how the two compare on a GPU.
  double Work(int64_t bytes) const {
    return 8 * passes_ * static_cast<double>(bytes) + multiply_adds_;
  }

  // The same cost, for a kernel that unusual data can make charge up to so many multiply-adds more.
  Cost OrAtWorst(double multiply_adds) const {
    Cost cost = *this;
    cost.at_worst_ = multiply_adds;
    return cost;
  }
  double at_worst() const { return at_worst_; }

  bool sliced() const { return multiply_adds_ > 0; }

 private:
  Cost(double passes, double multiply_adds) : passes_(passes), multiply_adds_(multiply_adds) {}

  double passes_;
  double multiply_adds_;
  double at_worst_ = 0;
};

// How one device runs an operation.
struct Method {
  std::string_view algorithm;
  // It has no default, so that none is forgotten.
  Cost cost;
  int64_t scratch_bytes = 0;
  // This algorithm waits for all of its operands, whatever the Cut allows.
  bool whole = false;
  // A launch's rows of a group begin at a multiple of this, and end at one or at the group's end.
  int64_t granule = 1;
  // The size of what it computes from its second operand alone, and can take from an earlier
  // launch.
  int64_t prepared_bytes = 0;
  // It touches its memory only a few times and never atomically, so a little may lie on the host.
  bool mappable = false;
  // Its result has the bytes of its first operand, and gets that one's memory unless it is to be
  // stored. Where the two then have one address, the kernel has nothing to do.
  bool in_place = false;
  // Another process may write to its operands and results while it runs. That spoils the results,
  // but it still writes all of them and touches nothing else. A kernel that counts its data and
  // then places it by those counts is not so, and gets private copies.
  bool race_safe = false;
};

// An array on the device.
struct View : Operand {
  void* data = nullptr;

  template <typename T>
  T* as() const {
    return static_cast<T*>(data);
  }
};

// The job, as a kernel sees it whose time the data can make far longer than its Cost.
class WorkMeter {
 public:
  // Not OK once the job should stop: it was cancelled, its deadline has passed, or with this
  // further work it is past its limit. Safe from any thread.
  virtual absl::Status Charge(double multiply_adds) const = 0;

 protected:
  ~WorkMeter() = default;
};

// Memory of Method::prepared_bytes that outlasts a launch. With none, a kernel uses its scratch.
struct Prepared {
  void* data = nullptr;
  // An earlier launch has filled it. Otherwise this one has to.
  bool ready = false;
};

// One launch. It always has at least one element to write, if only a length or an error.
struct KernelArgs {
  absl::InlinedVector<View, 2> operands;
  absl::InlinedVector<View, 3> results;
  Method method;
  void* scratch = nullptr;
  Prepared prepared;
  Part part;
  const WorkMeter* meter = nullptr;

  // If this fails, the job does, and the kernel may leave its results unwritten.
  absl::Status Proceed(double multiply_adds = 0) const {
    return meter != nullptr ? meter->Charge(multiply_adds) : absl::OkStatus();
  }
};

// Hands out aligned pieces of an operation's scratch memory. With no memory it only counts, so
// that one function can both size the scratch and divide it.
class ScratchCursor {
 public:
  explicit ScratchCursor(void* base = nullptr) : base_(static_cast<char*>(base)) {}

  template <typename T>
  T* Take(int64_t count) {
    T* piece = base_ != nullptr ? reinterpret_cast<T*>(base_ + used_) : nullptr;
    used_ += (count * static_cast<int64_t>(sizeof(T)) + 255) / 256 * 256;
    return piece;
  }

  int64_t used() const { return used_; }

 private:
  char* base_;
  int64_t used_ = 0;
};

}  // namespace gpulane
