#include <algorithm>

#include "gpu/device/cpu/context.h"
#include "gpu/ops/reduce/tree.h"

namespace gpulane {
namespace {

// A part is this many neighbours along the axis.
constexpr int64_t kPartLength = 256;

struct CpuBackend {
  const CpuContext& cpu;

  static int64_t Parts(AxisLayout layout) {
    return std::max<int64_t>(1, CeilDiv(layout.length, kPartLength));
  }

  template <typename Monoid, typename Load, typename State, typename Finish>
  absl::Status Fold(AxisLayout layout, Load load, State* states, Finish finish) const {
    const int64_t parts = Parts(layout);
    const int64_t grain = CpuContext::kGrain / std::clamp<int64_t>(layout.length, 1, kPartLength);
    cpu.pool.ParallelFor(layout.outer * parts * layout.inner, grain, [&](int64_t at, int64_t end) {
      while (at < end) {
        // Neighbouring states of one part are folded together, to read memory in order.
        const int64_t inner = at % layout.inner;
        const int64_t width = std::min(layout.inner - inner, end - at);
        const int64_t outer = at / layout.inner / parts;
        const int64_t first = at / layout.inner % parts * kPartLength;
        const int64_t last = std::min(first + kPartLength, layout.length);
        const auto load_at = [&](int64_t position, int64_t i) {
          return load((outer * layout.length + position) * layout.inner + inner + i, position,
                      outer * layout.inner + inner + i);
        };
        if (width == 1) {
          State state = Monoid::Identity();
          for (int64_t p = first; p < last; ++p) state = Monoid::Combine(state, load_at(p, 0));
          states[at] = state;
        } else {
          std::fill_n(states + at, width, Monoid::Identity());
          for (int64_t p = first; p < last; ++p) {
            for (int64_t i = 0; i < width; ++i) {
              states[at + i] = Monoid::Combine(states[at + i], load_at(p, i));
            }
          }
        }
        for (int64_t i = at; parts == 1 && i < at + width; ++i) finish(states[i], i);
        at += width;
      }
    });
    return absl::OkStatus();
  }

  static absl::Status Clear(int32_t* flag) {
    *flag = 0;
    return absl::OkStatus();
  }
};

}  // namespace

absl::StatusOr<Method> Reduce::Choose(const CpuContext& cpu, Operands operands) const {
  return Method{"tree", Cost::Passes(1),
                ReductionTree(CpuBackend{cpu}, *this, operands[0].spec).scratch_bytes()};
}

absl::Status Reduce::Run(const CpuContext& cpu, const KernelArgs& args) const {
  return ReductionTree(CpuBackend{cpu}, *this, args.operands[0].spec, args.scratch).Run(args);
}

}  // namespace gpulane
