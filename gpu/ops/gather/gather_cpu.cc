#include <algorithm>
#include <atomic>

#include "gpu/device/cpu/context.h"
#include "gpu/ops/gather/rules.h"

namespace gpulane {
namespace {

// Fills a range of a result that has `picks` positions along the axis, line by line. False if the
// rule leads nowhere for any.
template <typename Bits, typename Rule>
bool PickRange(const Bits* input, AxisLayout layout, int64_t picks, Rule rule, Bits* result,
               int64_t at, int64_t end) {
  const auto [outer, length, inner] = layout;
  int64_t within = at % inner;
  int64_t pick = at / inner % picks;
  for (input += at / inner / picks * length * inner; at < end; pick = 0, input += length * inner) {
    if (inner == 1) {
      for (const int64_t last = std::min(picks, pick + end - at); pick < last; ++pick) {
        const int64_t position = rule.Check(rule.Read(pick), length);
        if (position < 0) return false;
        result[at++] = input[position];
      }
      continue;
    }
    for (; pick < picks && at < end; ++pick) {
      const int64_t position = rule.Check(rule.Read(pick), length);
      if (position < 0) return false;
      const int64_t run = std::min(inner - within, end - at);
      std::copy_n(input + position * inner + within, run, result + at);
      at += run;
      within = 0;
    }
  }
  return true;
}

template <typename Rule>
bool Pick(const CpuContext& cpu, const KernelArgs& args, AxisLayout layout, int64_t picks,
          Rule rule) {
  const View& result = args.results[0];
  std::atomic<bool> found = true;
  DispatchBits(result.spec.dtype, [&]<typename Bits>() {
    cpu.ForEach({0, result.spec.count()}, [&](int64_t begin, int64_t end) {
      if (PickRange(args.operands[0].as<const Bits>(), layout, picks, rule, result.as<Bits>(),
                    begin, end))
        return;
      // Later steps may run on it before the failure is seen.
      std::fill(result.as<Bits>() + begin, result.as<Bits>() + end, Bits{});
      found = false;
    });
  });
  return found;
}

}  // namespace

absl::StatusOr<Method> Gather::Choose(const CpuContext&, Operands) const {
  return Method{"pick", Cost::Passes(1)};
}

absl::StatusOr<Method> Reverse::Choose(const CpuContext&, Operands) const {
  return Method{"pick", Cost::Passes(1)};
}

absl::Status Gather::Run(const CpuContext& cpu, const KernelArgs& args) const {
  const View& indices = args.operands[1];
  return DispatchIndex(indices.spec.dtype, [&]<typename Index>() {
    const bool found = Pick(cpu, args, LayoutAround(args.operands[0].spec, axis),
                            indices.spec.count(), ByIndex<Index>{indices.as<Index>()});
    *args.results[1].as<int32_t>() = found ? 0 : 1;
    return absl::OkStatus();
  });
}

absl::Status Reverse::Run(const CpuContext& cpu, const KernelArgs& args) const {
  const AxisLayout layout = LayoutAround(args.operands[0].spec, axis);
  Pick(cpu, args, layout, layout.length, FromTheEnd());
  return absl::OkStatus();
}

}  // namespace gpulane
