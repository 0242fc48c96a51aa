#include "gpu/device/cpu/compaction.h"
#include "gpu/ops/filter/filter.h"

namespace gpulane {
namespace {

auto WhereTrue(const CpuContext& cpu, const View& condition) {
  return Compaction(cpu, condition.spec.count(),
                    [flags = condition.as<uint8_t>()](int64_t i) { return flags[i] != 0; });
}

}  // namespace

absl::StatusOr<Method> Filter::Choose(const CpuContext&, Operands) const {
  return Method{"select", Cost::Passes(1)};
}

absl::StatusOr<Method> Partition::Choose(const CpuContext&, Operands) const {
  return Method{"select", Cost::Passes(1)};
}

absl::Status Filter::Run(const CpuContext& cpu, const KernelArgs& args) const {
  const auto compaction = WhereTrue(cpu, args.operands[1]);
  *args.results.back().as<int64_t>() = compaction.total();
  int64_t* positions = indices ? args.results[1].as<int64_t>() : nullptr;
  DispatchBits(args.operands[0].spec.dtype, [&]<typename Bits>() {
    const Bits* input = args.operands[0].as<Bits>();
    Bits* result = args.results[0].as<Bits>();
    compaction.VisitChosen([=](int64_t position, int64_t before) {
      result[before] = input[position];
      if (positions != nullptr) positions[before] = position;
    });
  });
  return absl::OkStatus();
}

absl::Status Partition::Run(const CpuContext& cpu, const KernelArgs& args) const {
  const auto compaction = WhereTrue(cpu, args.operands[1]);
  const int64_t total = *args.results[1].as<int64_t>() = compaction.total();
  DispatchBits(args.operands[0].spec.dtype, [&]<typename Bits>() {
    const Bits* input = args.operands[0].as<Bits>();
    Bits* result = args.results[0].as<Bits>();
    compaction.Visit([=](int64_t position, bool chosen, int64_t before) {
      result[chosen ? before : total + position - before] = input[position];
    });
  });
  return absl::OkStatus();
}

}  // namespace gpulane
