#include <algorithm>

#include "base/status_macros.h"
#include "gpu/device/cpu/context.h"
#include "gpu/ops/move/move.h"

namespace gpulane {
namespace {

template <typename Bits>
void MoveRange(const IndexMap& map, const Bits* input, Bits* result, int64_t at, int64_t end) {
  if (map.size == 0) return void(std::copy(input + at, input + end, result + at));
  const StridedMap& only = map.stages[0];
  if (map.size > 1 || only.rank == 0 || only.axes[0].extended) {
    for (; at < end; ++at) result[at] = map.Read(input, at);
    return;
  }
  // Along the fastest axis, the elements are evenly spaced.
  const int64_t length = only.axes[0].length.value();
  const int64_t stride = only.axes[0].stride;
  for (int64_t run = 0; at < end; at += run) {
    run = std::min(end - at, length - at % length);
    if (const int64_t source = only.Source(at); source == kOutside) {
      std::fill_n(result + at, run, static_cast<Bits>(only.fill));
    } else {
      for (int64_t i = 0; i < run; ++i) result[at + i] = input[source + i * stride];
    }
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
