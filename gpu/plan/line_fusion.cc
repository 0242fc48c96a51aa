#include "gpu/plan/line_fusion.h"

#include <algorithm>
#include <optional>

#include "gpu/ops/lines/line_program.h"

namespace gpulane {
namespace {

// No program has room for many more.
constexpr int kMaxKernels = 16;

// Tells whether it is a kernel that a LinePass can have.
bool Append(LinePass& pass, const Plan& plan, const Plan::Kernel& kernel) {
  const auto bounded = [&](ValueId id) { return plan.values[id].bound != 0; };
  if (kernel.flag || std::ranges::any_of(kernel.operands, bounded)) return false;
  if (const Reduce* const reduce = kernel.op.As<Reduce>(); reduce && !reduce->unrounded) {
    pass.steps.push_back({*reduce, kernel.operands, kernel.results});
  } else if (kernel.elementwise) {
    pass.steps.push_back({*kernel.elementwise->As<Elementwise>(), kernel.operands, kernel.results});
  } else {
    return false;
  }
  for (const ValueId id : kernel.operands) {
    if (pass.specs.emplace(id, plan.values[id].spec).second) pass.inputs.push_back(id);
  }
  for (const ValueId id : kernel.results) pass.specs.emplace(id, plan.values[id].spec);
  return true;
}

// Gives a pass its way to run, and tells whether there is one.
using Recognizer = bool (*)(LinePass&);

// The longest that begins with this kernel.
std::optional<LinePass> LongestPass(const Plan& plan, const std::vector<int>& last_reader,
                                    int begin, Recognizer recognize) {
  std::optional<LinePass> longest;
  LinePass pass;
  const auto limit = std::min<int>(begin + kMaxKernels, static_cast<int>(plan.kernels.size()));
  for (int last = begin; last < limit && Append(pass, plan, plan.kernels[last]); ++last) {
    std::ranges::copy(plan.kernels[last].results, std::back_inserter(pass.outputs));
    std::erase_if(pass.outputs, [&](ValueId id) { return last_reader[id] <= last; });
    if (recognize(pass)) longest = pass;
  }
  return longest;
}

std::vector<Plan::Kernel> FusePasses(const Plan& plan, const std::vector<int>& last_reader,
                                     Recognizer recognize) {
  std::vector<Plan::Kernel> fused;
  for (int index = 0; index < std::ssize(plan.kernels);) {
    const std::optional<LinePass> pass = LongestPass(plan, last_reader, index, recognize);
    if (!pass) {
      fused.push_back(plan.kernels[index++]);
      continue;
    }
    Plan::Kernel kernel{.op = *pass,
                        .steps = plan.kernels[index].steps,
                        .operands = pass->inputs,
                        .results = pass->outputs};
    for (size_t i = 0; i < pass->steps.size(); ++i) kernel.TakeStepsOf(plan.kernels[index++]);
    fused.push_back(std::move(kernel));
  }
  return fused;
}

}  // namespace

std::vector<Plan::Kernel> FuseNormalizations(const Plan& plan,
                                             const std::vector<int>& last_reader) {
  return FusePasses(plan, last_reader, [](LinePass& pass) {
    pass.normalization = Normalization::Of(pass);
    return pass.normalization.has_value();
  });
}

std::vector<Plan::Kernel> FuseAroundReductions(const Plan& plan,
                                               const std::vector<int>& last_reader) {
  return FusePasses(plan, last_reader, [](LinePass& pass) {
    std::optional<LineProgram> program = LineProgram::Of(pass);
    if (!program) return false;
    pass.program = std::make_shared<const LineProgram>(*std::move(program));
    return true;
  });
}

}  // namespace gpulane
