#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "gpu/ops/contract.h"

namespace gpulane {

// Lets one operation run others, and kernels of its own, in its scratch memory. `Context` is a
// device's.
template <typename Context>
class Stages {
 public:
  // The scratch memory that run(stages, args) needs for these operands of `op`. That is given no
  // memory, so it only measures.
  template <typename Op, typename Run>
  static absl::StatusOr<int64_t> Measure(const Context& context, const Op& op, Operands operands,
                                         Run run) {
    ASSIGN_OR_RETURN(const Signature signature, op.Describe(operands));
    KernelArgs args{.method = {"", Cost::Passes(0)},
                    .part = {{0, signature.cut.groups}, {0, signature.cut.result_rows}}};
    for (const Operand& operand : operands) args.operands.push_back({operand});
    for (const Signature::Result& result : signature.results)
      args.results.push_back({{result.spec}});
    if (signature.counted) args.results.push_back({{{DType::kInt64}}});
    Stages stages(context, args);
    stages.running_ = false;
    RETURN_IF_ERROR(run(stages, args));
    return stages.most_;
  }

  Stages(const Context& context, const KernelArgs& args)
      : context_(context),
        available_(args.method.scratch_bytes),
        meter_(args.meter),
        scratch_(args.scratch) {}

  const Context& context() const { return context_; }
  const WorkMeter* meter() const { return meter_; }
  bool running() const { return running_; }

  View NewArray(const ArraySpec& spec) { return {{spec}, NewTable<char>(spec.bytes())}; }

  template <typename T>
  T* NewTable(int64_t count) {
    T* const table = scratch_.Take<T>(count);
    most_ = std::max(most_, scratch_.used());
    return table;
  }

  // Calls work(), which gives a Status. The arrays that it makes are free again afterwards.
  template <typename Work>
  absl::Status Briefly(Work work) {
    const ScratchCursor before = scratch_;
    absl::Status status = work();
    scratch_ = before;
    return status;
  }

  // Calls launch(), which gives a Status, unless this only measures or the job should stop.
  template <typename Launch>
  absl::Status Queue(Launch launch) {
    if (!running_) return absl::OkStatus();
    if (most_ > available_) return absl::InternalError("a stage outgrew its scratch memory");
    if (meter_ != nullptr) RETURN_IF_ERROR(meter_->Charge(0));
    return launch();
  }

  template <typename Function>
  absl::Status Each(int64_t count, const Function& function) {
    return Queue([&] { return ForEachIndex(context_, count, function); });
  }

  // Its scratch memory is free again afterwards.
  template <typename Op>
  absl::Status Do(const Op& op, decltype(KernelArgs::operands) operands,
                  decltype(KernelArgs::results) results) {
    if (results[0].spec.count() == 0) return absl::OkStatus();
    const std::vector<Operand> described(operands.begin(), operands.end());
    ASSIGN_OR_RETURN(const Signature signature, op.Describe(described));
    ASSIGN_OR_RETURN(const Method method, op.Choose(context_, described));
    ScratchCursor own = scratch_;
    void* const scratch = own.Take<char>(method.scratch_bytes);
    most_ = std::max(most_, own.used());
    return Queue([&] {
      return op.Run(context_, {.operands = std::move(operands),
                               .results = std::move(results),
                               .method = method,
                               .scratch = scratch,
                               .part = {{0, signature.cut.groups}, {0, signature.cut.result_rows}},
                               .meter = meter_});
    });
  }

 private:
  const Context& context_;
  bool running_ = true;
  const int64_t available_;
  const WorkMeter* const meter_;
  ScratchCursor scratch_;
  int64_t most_ = 0;
};

}  // namespace gpulane
