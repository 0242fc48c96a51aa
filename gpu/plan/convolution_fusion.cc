#include "gpu/plan/convolution_fusion.h"

#include <algorithm>
#include <map>
#include <optional>

#include "absl/log/check.h"
#include "gpu/ops/convolve_pass/convolve_pass.h"

namespace gpulane {
namespace {

using Argument = Elementwise::Argument;

int PlaceIn(std::vector<int>& list, int item) {
  const auto found = std::ranges::find(list, item);
  if (found != list.end()) return static_cast<int>(found - list.begin());
  list.push_back(item);
  return static_cast<int>(list.size()) - 1;
}

// Makes one kernel of a convolution and of those beside it, which are the kernels in `range`.
class Joiner {
 public:
  Joiner(const Plan& plan, const std::vector<int>& last_reader, int convolution, Range range)
      : plan_(plan),
        last_reader_(last_reader),
        convolution_(plan.kernels[convolution]),
        before_(range.begin < convolution ? &plan.kernels[range.begin] : nullptr),
        after_(range.end > convolution + 1 ? &plan.kernels[range.end - 1] : nullptr),
        last_(static_cast<int>(range.end) - 1),
        input_(convolution_.operands[0]),
        sums_(convolution_.results[0]),
        reuses_input_(before_ != nullptr && last_reader[input_] > convolution),
        operands_(convolution_.operands),
        pass_{.convolve = *convolution_.op.As<Convolve>(), .input = plan.values[input_].spec} {}

  std::optional<Plan::Kernel> Join() && {
    if (!AreNeighbours()) return std::nullopt;
    if (before_ != nullptr) {
      operands_[0] = before_->operands[0];
      Append(*before_, pass_.before);
    }
    made_.clear();
    pass_.after = {Elementwise::Cast(DType::kFloat32, DType::kFloat32), {ConvolvePass::kMask}};
    made_[sums_] = 0;
    // The tile has no place for it, so it is computed once more.
    if (reuses_input_) Append(*before_, pass_.after);
    if (after_ != nullptr) Append(*after_, pass_.after);

    Plan::Kernel kernel{.op = convolution_.op, .steps = convolution_.steps, .operands = operands_};
    std::map<int, ValueId> results;
    for (const auto& [id, node] : made_) {
      const bool is_last = node + 1 == std::ssize(pass_.after.pass.nodes);
      pass_.after.pass.nodes[node].stored = is_last || last_reader_[id] > last_;
      if (pass_.after.pass.nodes[node].stored) results[node] = id;
    }
    for (const auto& [node, id] : results) kernel.results.push_back(id);
    const std::vector<Operand> operands = plan_.OperandsOf(operands_);
    if (operands.size() > Program::kMaxArrays || !pass_.Pays(operands)) return std::nullopt;
    const absl::StatusOr<Signature> signature = pass_.Describe(operands);
    CHECK_OK(signature);
    kernel.cut = signature->cut;
    kernel.op = std::move(pass_);
    for (const Plan::Kernel* each : {before_, &convolution_, after_}) {
      if (each != nullptr) kernel.TakeStepsOf(*each);
    }
    return kernel;
  }

 private:
  bool AreNeighbours() const {
    const auto like_sums = [&](ValueId id) {
      return plan_.values[id].spec.shape == plan_.values[sums_].spec.shape;
    };
    const auto is_fusible = [&](const Plan::Kernel& kernel) {
      // The mask's place among the operands stands for the sums.
      return kernel.elementwise && plan_.values[kernel.results[0]].bound == 0 &&
             std::ranges::count(kernel.operands, operands_[ConvolvePass::kMask]) == 0;
    };
    return (before_ == nullptr ||
            (is_fusible(*before_) && before_->results == std::vector{input_} &&
             (!reuses_input_ || like_sums(input_)))) &&
           (after_ == nullptr || (is_fusible(*after_) && like_sums(after_->results[0]) &&
                                  std::ranges::count(after_->operands, sums_) > 0));
  }

  void Append(const Plan::Kernel& kernel, ConvolvePass::Side& side) {
    CHECK(kernel.elementwise.has_value());
    const auto first = static_cast<int>(side.pass.nodes.size());
    side.pass.Append(*kernel.elementwise->As<Elementwise>(), [&](int operand) -> Argument {
      const ValueId id = kernel.operands[operand];
      if (made_.contains(id)) return {Argument::Kind::kNode, made_[id]};
      return {Argument::Kind::kOperand, PlaceIn(side.operands, PlaceIn(operands_, id))};
    });
    auto result = kernel.results.begin();
    for (int node = first; node < std::ssize(side.pass.nodes); ++node) {
      if (side.pass.nodes[node].stored) made_[*result++] = node;
    }
    // What follows the last result is read by nothing.
    while (!side.pass.nodes.back().stored) side.pass.nodes.pop_back();
  }

  const Plan& plan_;
  const std::vector<int>& last_reader_;
  const Plan::Kernel& convolution_;
  const Plan::Kernel* const before_;
  const Plan::Kernel* const after_;
  const int last_;
  const ValueId input_;
  const ValueId sums_;
  const bool reuses_input_;
  std::vector<ValueId> operands_;
  ConvolvePass pass_;
  // The node of each value that the side in hand has made.
  std::map<ValueId, int> made_;
};

// A named algorithm stays what it is.
bool TakesNeighbours(const Plan& plan, const Plan::Kernel& kernel) {
  const Convolve* const op = kernel.op.As<Convolve>();
  if (op == nullptr || !op->algorithm.empty()) return false;
  const Plan::Value& sums = plan.values[kernel.results[0]];
  return sums.spec.dtype == DType::kFloat32 && sums.bound == 0 &&
         plan.values[kernel.operands[1]].constant;
}

}  // namespace

std::vector<Plan::Kernel> FuseAroundConvolutions(const Plan& plan,
                                                 const std::vector<int>& last_reader) {
  std::vector<Plan::Kernel> fused;
  // The kernels before this one are in `fused`, or part of one there.
  int64_t done = 0;
  for (int index = 0; index < std::ssize(plan.kernels); ++index) {
    if (!TakesNeighbours(plan, plan.kernels[index])) continue;
    for (const Range range :
         {Range{index - 1, index + 2}, Range{index - 1, index + 1}, Range{index, index + 2}}) {
      if (range.begin < done || range.end > std::ssize(plan.kernels)) continue;
      std::optional<Plan::Kernel> joined = Joiner(plan, last_reader, index, range).Join();
      if (!joined) continue;
      fused.insert(fused.end(), plan.kernels.begin() + done, plan.kernels.begin() + range.begin);
      fused.push_back(*std::move(joined));
      done = range.end;
    }
  }
  fused.insert(fused.end(), plan.kernels.begin() + done, plan.kernels.end());
  return fused;
}

}  // namespace gpulane
