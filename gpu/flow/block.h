#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "gpu/exec/transport.h"
#include "gpu/flow/model.h"
#include "gpu/ops/carry/block_builder.h"
#include "gpu/plan/plan_builder.h"

namespace gpulane {

// The job for one block of a flow: first its plan in the making, and then its Source and Sink.
class Block final : public BlockBuilder, public Source, public Sink {
 public:
  using Receiver = absl::AnyInvocable<void(HostArray)>;

  explicit Block(const FlowModel& model) : model_(model), builder_(model.plan.steps) {}

  // What follows is done on behalf of this kernel of the model.
  void WorkFor(const Plan::Kernel& kernel);

  // An error of that kernel sticks, as those of the other methods do.
  void Check(const absl::Status& status);

  using BlockBuilder::Do;
  ValueId Load(const HostArray& array) override;
  ValueId Do(const Op& op, std::vector<ValueId> operands) override;
  ValueId Result(int index) const override;
  std::optional<ValueId> Get(const Carry& carry) override;
  void Set(Carry& carry, ValueId value) override;

  // Applies the current kernel of the model, as `op`, to what stands for its operands here.
  std::vector<ValueId> Repeat(const Op& op, std::vector<ValueId> operands);

  // What stands here for a value of the model that does not flow. It is computed when first asked
  // for, but for a reduction of rows, which has to be defined.
  ValueId Whole(ValueId in_model);
  void Define(ValueId in_model, ValueId value) { wholes_[in_model] = value; }

  // Has Deliver() pass the value to `receiver`.
  void Fetch(ValueId value, Receiver receiver);

  // The same, for its shape alone.
  void FetchShape(ValueId value, Receiver receiver);

  // Nothing if nothing is fetched. It gives the first error that the other methods met.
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
    bool shape_only = false;
  };

  ArraySpec SpecOf(ValueId value) const override;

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
