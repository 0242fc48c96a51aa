#include "gpu/plan/fusion.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/log/check.h"
#include "gpu/ops/transform/elementwise.h"
#include "gpu/plan/convolution_fusion.h"
#include "gpu/plan/line_fusion.h"

namespace gpulane {
namespace {

using Argument = Elementwise::Argument;

void MarkUsed(Plan& plan) {
  for (const Plan::Kernel& kernel : plan.kernels) {
    for (const ValueId id : kernel.operands) plan.values[id].used = true;
    for (const ValueId id : kernel.written()) plan.values[id].used = true;
  }
  for (const auto* ports : {&plan.inputs, &plan.outputs}) {
    for (const Plan::Port& port : *ports) plan.values[port.value].used = true;
  }
}

constexpr int kNobody = -1;
constexpr int kTheCaller = std::numeric_limits<int>::max();

// For each value, the last kernel that reads it, or one of those two.
std::vector<int> LastReaders(const Plan& plan) {
  std::vector<int> readers(plan.values.size(), kNobody);
  for (int index = 0; index < std::ssize(plan.kernels); ++index) {
    for (const ValueId operand : plan.kernels[index].operands) readers[operand] = index;
  }
  for (const Plan::Port& output : plan.outputs) readers[output.value] = kTheCaller;
  return readers;
}

// Lets each operation take on the work of the next, if that alone reads its result. Kernels that
// await a length stay apart, so that an error then names the right step.
std::vector<Plan::Kernel> JoinNeighbours(const Plan& plan) {
  const std::vector<int> last_reader = LastReaders(plan);
  std::vector<Plan::Kernel> joined;
  for (int index = 0; index < std::ssize(plan.kernels); ++index) {
    const Plan::Kernel& next = plan.kernels[index];
    const bool follows = !joined.empty() && next.operands == joined.back().results &&
                         last_reader[next.operands[0]] == index &&
                         std::ranges::none_of(joined.back().operands, [&](ValueId id) {
                           return plan.values[id].bound != 0;
                         });
    const std::optional<Op> both = follows ? joined.back().op.FollowedBy(next.op) : std::nullopt;
    if (!both) {
      joined.push_back(next);
      continue;
    }
    Plan::Kernel& kernel = joined.back();
    const absl::StatusOr<Signature> signature = both->Describe(plan.OperandsOf(kernel.operands));
    CHECK_OK(signature);
    kernel.op = *both;
    kernel.cut = signature->cut;
    kernel.results = next.results;
    kernel.TakeStepsOf(next);
  }
  return joined;
}

class Fuser {
 public:
  explicit Fuser(const Plan& plan) : plan_(plan), last_reader_(LastReaders(plan)) {}

  std::vector<Plan::Kernel> Fuse() const {
    std::vector<Plan::Kernel> fused;
    for (int begin = 0, end = 0; begin < std::ssize(plan_.kernels); begin = end) {
      // An operation that has a kernel of its own keeps that while it stands alone.
      const bool bare = plan_.kernels[begin].op.As<Elementwise>() != nullptr;
      fused.push_back(bare ? Merge(begin, begin + 1) : plan_.kernels[begin]);
      for (end = begin + 1; end < std::ssize(plan_.kernels) && Alike(begin, end); ++end) {
        Plan::Kernel longer = Merge(begin, end + 1);
        if (!ProgramOf(longer).Fits()) break;
        fused.back() = std::move(longer);
      }
    }
    return fused;
  }

 private:
  const Plan::Value& ResultOf(int kernel) const {
    return plan_.values[plan_.kernels[kernel].results[0]];
  }

  bool Alike(int a, int b) const {
    return plan_.kernels[a].elementwise && plan_.kernels[b].elementwise &&
           ResultOf(a).spec.shape == ResultOf(b).spec.shape &&
           ResultOf(a).bound == ResultOf(b).bound;
  }

  static const Elementwise& ProgramOf(const Plan::Kernel& kernel) {
    CHECK(kernel.elementwise.has_value());
    return *kernel.elementwise->As<Elementwise>();
  }

  // One kernel for those in [begin, end).
  Plan::Kernel Merge(int begin, int end) const {
    Plan::Kernel merged{.op = plan_.kernels[begin].op, .steps = plan_.kernels[begin].steps};
    Elementwise pass;
    std::vector<ValueId> made;
    for (int index = begin; index < end; ++index) {
      const Plan::Kernel& kernel = plan_.kernels[index];
      merged.TakeStepsOf(kernel);
      pass.Append(ProgramOf(kernel), [&](int operand) {
        return Resolve(kernel, kernel.operands[operand], made, merged.operands);
      });
      Elementwise::Node& node = pass.nodes.back();
      made.push_back(kernel.results[0]);
      node.stored =
          last_reader_[made.back()] >= end || (index + 1 == end && merged.results.empty());
      if (node.stored) merged.results.push_back(made.back());
    }
    // Each part was broadcast to this shape already. There are too few operands to shift past the
    // end of Cut::piecewise, because merging stops at the first group that does not fit.
    const absl::StatusOr<Signature> signature = pass.Describe(plan_.OperandsOf(merged.operands));
    CHECK_OK(signature);
    merged.cut = signature->cut;
    merged.elementwise = merged.op = std::move(pass);
    return merged;
  }

  // Where the merged kernel finds a value that `kernel` reads.
  Argument Resolve(const Plan::Kernel& kernel, ValueId id, const std::vector<ValueId>& made,
                   std::vector<ValueId>& operands) const {
    if (const auto node = std::ranges::find(made, id); node != made.end()) {
      return {Argument::Kind::kNode, static_cast<int>(node - made.begin())};
    }
    // The shape comes from the arrays that remain, so one of those has to have as many axes.
    const Plan::Value& value = plan_.values[id];
    const auto gives_shape = [&](ValueId other) {
      return !IsNumber(plan_.values[other]) && plan_.values[other].spec.rank() >= value.spec.rank();
    };
    if (value.constant && IsNumber(value) && std::ranges::any_of(kernel.operands, gives_shape)) {
      return Argument::Immediate(value.constant->data(), value.spec.dtype);
    }
    auto operand = std::ranges::find(operands, id);
    if (operand == operands.end()) operand = operands.insert(operand, id);
    return {Argument::Kind::kOperand, static_cast<int>(operand - operands.begin())};
  }

  static bool IsNumber(const Plan::Value& value) {
    return value.constant && value.spec.count() == 1;
  }

  const Plan& plan_;
  std::vector<int> last_reader_;
};

}  // namespace

void Fuse(Plan& plan) {
  plan.kernels = JoinNeighbours(plan);
  plan.kernels = Fuser(plan).Fuse();
  plan.kernels = FuseNormalizations(plan, LastReaders(plan));
  plan.kernels = FuseAroundReductions(plan, LastReaders(plan));
  plan.kernels = FuseAroundConvolutions(plan, LastReaders(plan));
  MarkUsed(plan);
}

}  // namespace gpulane
