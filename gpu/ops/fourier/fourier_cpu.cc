#include "gpu/device/cpu/each_index.h"
#include "gpu/device/cpu/workers.h"
#include "gpu/ops/fourier/transformer.h"

namespace gpulane {
namespace {

// Transforms as many lines at once as a vector has lanes.
template <typename T>
void TransformLines(const FourierPass<T>& pass, int64_t first, Complex<Vector<T>>* buffers) {
  const int length = pass.radix.length();
  typename FourierPass<T>::Line lines[kLanes<T>];
  for (int lane = 0; lane < kLanes<T>; ++lane)
    lines[lane] = pass.LineAt(std::min(first + lane, pass.lines - 1));
  for (int r = 0; r < length; ++r) {
    Complex<Vector<T>> numbers = {};
#pragma GCC unroll 8
    for (int lane = 0; lane < kLanes<T>; ++lane) {
      const Complex<T> number = pass.Load(lines[lane], r);
      numbers.real[lane] = number.real;
      numbers.imaginary[lane] = number.imaginary;
    }
    buffers[r] = numbers;
  }
  const auto* const spectra = pass.radix.Transform(buffers, buffers + length, Share(), [] {});
  for (int r = 0; r < length; ++r) {
#pragma GCC unroll 8
    for (int lane = 0; lane < kLanes<T>; ++lane)
      pass.Store(lines[lane], r, {spectra[r].real[lane], spectra[r].imaginary[lane]});
  }
}

struct OnCpu {
  using Context = CpuContext;

  // Its buffers stay in the L2 cache.
  static int MaxRadix(int, bool) { return 2048; }

  template <typename T>
  static absl::Status Run(Stages<CpuContext>& stages, const FourierPass<T>& pass) {
    using Numbers = Complex<Vector<T>>;
    const int length = pass.radix.length();
    const int64_t lines_in_task = kLanes<T> * CeilDiv(4096, length);
    const Workers workers(stages.context(), CeilDiv(pass.lines, lines_in_task),
                          2 * length * sizeof(Numbers));
    char* const scratch = stages.NewTable<char>(workers.scratch_bytes());
    return stages.Queue([&] {
      return workers.Run(scratch, stages.meter(), [&](int64_t task, void* memory) {
        const FourierPass<T> own = pass;
        const int64_t end = std::min((task + 1) * lines_in_task, pass.lines);
        for (int64_t first = task * lines_in_task; first < end; first += kLanes<T>)
          TransformLines(own, first, static_cast<Numbers*>(memory));
      });
    });
  }

  template <typename T>
  static absl::StatusOr<bool> Delegate(Stages<CpuContext>&, const fourier::Task&, const void*,
                                       void*) {
    return false;
  }
};

}  // namespace

absl::StatusOr<Method> Fourier::Choose(const CpuContext& cpu, Operands operands) const {
  return fourier::MethodOn<OnCpu>(cpu, *this, operands);
}

absl::Status Fourier::Run(const CpuContext& cpu, const KernelArgs& args) const {
  Stages stages(cpu, args);
  return fourier::Transform<OnCpu>(*this, stages, args);
}

}  // namespace gpulane
