#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "gpu/exec/transport.h"
#include "gpu/flow/model.h"
#include "gpu/plan/plan_builder.h"

namespace gpulane {

struct HostArray {
  ArraySpec spec;
  absl::Cord bytes;
};

// An array that passes from each block to the next, once one has set it.
using Carry = std::optional<HostArray>;

// The job for one block of a flow: first its plan in the making, and then its Source and Sink.
//
// So that stages can read as formulas, an error sticks. After one the other methods do nothing, and
// Build() gives it.
class Block final : public Source, public Sink {
 public:
  using Receiver = absl::AnyInvocable<void(HostArray)>;

  explicit Block(const FlowModel& model) : model_(model), builder_(model.plan.steps) {}

  // What follows is done on behalf of this kernel of the model.
  void WorkFor(const Plan::Kernel& kernel);

  ValueId Load(const HostArray& array);
  ValueId Real(double number);
  ValueId Integer(int64_t number);

  // These give the first result.
  ValueId Do(const Op& op, std::vector<ValueId> operands);
  ValueId Do(Function function, std::vector<ValueId> operands);
  ValueId Cast(ValueId value, DType to);
  ValueId Reshape(ValueId value, const Shape& shape);

  // As numpy.concatenate, after giving both the `row` shape beyond their first axis.
  ValueId Join(ValueId first, ValueId second, const Shape& row);

  // Applies the current kernel of the model, as `op`, to what stands for its operands here.
  std::vector<ValueId> Repeat(const Op& op, std::vector<ValueId> operands);

  // What stands here for a value of the model that does not flow. It is computed when first asked
  // for, but for a reduction of rows, which has to be defined.
  ValueId Whole(ValueId in_model);
  void Define(ValueId in_model, ValueId value) { wholes_[in_model] = value; }

  std::optional<ValueId> Get(const Carry& carry);
  void Set(Carry& carry, ValueId value);

  // Has Deliver() pass the value to `receiver`.
  void Fetch(ValueId value, Receiver receiver);

  // Nothing if nothing is fetched.
  absl::StatusOr<std::optional<Plan>> Build();

  // After the job has succeeded.
  void Deliver();

  std::optional<Piece> Take(int64_t max_bytes) override;
  absl::StatusOr<char*> Begin(int port, const ArraySpec& spec) override;
  int64_t Room() override;
  void Put(Piece piece) override;

 private:
  struct Fetched {
    ValueId value;
    Receiver receiver;
    HostArray array;
  };

  ValueId Apply(const Operation& operation, std::vector<ValueId> operands, bool names_algorithm);
  int64_t CountOf(ValueId value) const;

  const FlowModel& model_;
  PlanBuilder builder_;
  absl::Status status_;
  const Plan::Kernel* kernel_ = nullptr;
  absl::flat_hash_map<ValueId, ValueId> wholes_;
  absl::flat_hash_map<const Carry*, ValueId> carried_;
  std::vector<absl::Cord> inputs_;
  std::vector<Fetched> fetched_;
};

// A copy of its own, to keep. What a job delivers may lie in a pinned slot that is only lent.
inline absl::Cord Detach(const absl::Cord& bytes) { return absl::Cord(std::string(bytes)); }

}  // namespace gpulane
