#include <algorithm>

#include "base/status_macros.h"
#include "gpu/device/cpu/context.h"
#include "gpu/ops/move/move.h"

namespace gpulane {
namespace {

template <typename Bits>
void MoveRange(const IndexMap& map, const Bits* input, Bits* result, int64_t at, int64_t end) {
  if (map.size == 0) return void(std::copy(input + at, input + end, result + at));
  while (at < end) {
    const Stretch stretch = map.From(at);
    const int64_t run = std::min(end - at, stretch.length);
    if (stretch.source == kOutside) {
      std::fill_n(result + at, run, static_cast<Bits>(stretch.fill));
    } else {
      for (int64_t i = 0; i < run; ++i) result[at + i] = input[stretch.source + i * stretch.step];
    }
    at += run;
  }
}

}  // namespace

absl::StatusOr<Method> Move::Choose(const CpuContext&, Operands operands) const {
  return MethodFor(operands[0]);
}

absl::Status Move::Run(const CpuContext& cpu, const KernelArgs& args) const {
  const View& input = args.operands[0];
  const View& result = args.results[0];
  if (input.data == result.data) return absl::OkStatus();
  ASSIGN_OR_RETURN(const IndexMap map, MapFor(input));
  DispatchBits(input.spec.dtype, [&]<typename Bits>() {
    cpu.ForEach(map.size == 0 ? args.part.rows : Range{0, result.spec.count()},
                [&](int64_t begin, int64_t end) {
                  MoveRange(map, input.as<const Bits>(), result.as<Bits>(), begin, end);
                });
  });
  return absl::OkStatus();
}

}  // namespace gpulane
