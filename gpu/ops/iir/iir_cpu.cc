#include <functional>

#include "gpu/device/cpu/each_index.h"
#include "gpu/device/cpu/workers.h"
#include "gpu/ops/iir/runner.h"

namespace gpulane {
namespace {

using Doubles = Vector<double>;
constexpr int kWidth = kLanes<double>;

// As many chunks as a vector has lanes. Those past the last repeat it.
template <bool kSections, int kCapacity, typename T>
void RunLanes(const Recursion& filter, const iir::Chunks<T>& chunks, int64_t first) {
  const iir::States states = chunks.states;
  const int64_t stride = chunks.inner.value();
  T* const output = chunks.output;
  int64_t numbers[kWidth];
  typename iir::Chunks<T>::Chunk own[kWidth];
  Doubles state[kCapacity] = {};
  const auto each = [&](auto body) {
    Recursion::Repeat<kCapacity, kCapacity <= 8>(filter.order, body);
  };
  for (int lane = 0; lane < kWidth; ++lane) {
    numbers[lane] = std::min(first + lane, states.size() - 1);
    own[lane] = chunks.At(numbers[lane]);
    if (output != nullptr) each([&](int i) { state[i][lane] = states.At(i, numbers[lane]); });
  }
  // A lane that ends early goes on with the samples of one that has not, and stores nothing new.
  for (int done = 0;;) {
    const auto longest = *std::ranges::max_element(own, {}, &iir::Chunks<T>::Chunk::samples);
    if (done >= longest.samples) return;
    int end = longest.samples;
    const T* from[kWidth];
    bool live[kWidth];
    for (int lane = 0; lane < kWidth; ++lane) {
      live[lane] = own[lane].samples > done;
      if (live[lane]) end = std::min(end, own[lane].samples);
      from[lane] = chunks.input + (live[lane] ? own[lane] : longest).offset;
    }
    for (; done < end; ++done) {
      const int64_t at = done * stride;
      const Doubles x = {from[0][at], from[1][at], from[2][at], from[3][at]};
      const Doubles y =
          filter.Step<kSections, kCapacity>(x, state, [](double c, Doubles v) { return c * v; });
      if (output == nullptr) continue;
#pragma GCC unroll 4
      for (int lane = 0; lane < kWidth; ++lane) {
        if (live[lane]) output[own[lane].offset + at] = static_cast<T>(y[lane]);
      }
    }
    for (int lane = 0; lane < kWidth; ++lane) {
      if (own[lane].samples == end)
        each([&](int i) { states.At(i, numbers[lane]) = state[i][lane]; });
    }
  }
}

struct OnCpu {
  using Context = CpuContext;

  // Chunks take twice the work. It does not depend on the cores, so that the bits do not either.
  static constexpr int64_t kEnoughSignals = int64_t{4} * kWidth;

  template <typename T>
  static absl::Status Run(Stages<CpuContext>& stages, const Recursion& filter,
                          const iir::Chunks<T>& chunks) {
    const int64_t count = chunks.states.size();
    const int64_t in_task =
        kWidth * CeilDiv(4096, std::min<int64_t>(chunks.samples, chunks.length));
    return filter.DispatchForm([&]<bool kSections, int kCapacity>() {
      return Workers(stages.context(), CeilDiv(count, in_task), 0)
          .Run(nullptr, stages.meter(), [&](int64_t task, void*) {
            // A copy that no store can be taken to change.
            const Recursion own = filter;
            for (int64_t first = task * in_task; first < std::min((task + 1) * in_task, count);
                 first += kWidth)
              RunLanes<kSections, kCapacity>(own, chunks, first);
          });
    });
  }
};

}  // namespace

absl::StatusOr<Method> Iir::Choose(const CpuContext& cpu, Operands operands) const {
  return iir::Runner<OnCpu>::MethodFor(cpu, *this, operands);
}

absl::Status Iir::Run(const CpuContext& cpu, const KernelArgs& args) const {
  Stages stages(cpu, args);
  return iir::Runner<OnCpu>(*this, args.operands[0].spec).Run(stages, args);
}

}  // namespace gpulane
