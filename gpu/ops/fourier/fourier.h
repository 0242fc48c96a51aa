#pragma once

#include <vector>

#include "gpu/ops/contract.h"

namespace gpulane {

// The discrete Fourier transform over some axes, as numpy.fft.fftn and its kin.
struct Fourier {
  enum class Norm : uint8_t { kBackward, kOrtho, kForward };

  // From 0, and not empty.
  std::vector<int> axes;
  bool inverse = false;
  // The signal is real, and the spectrum has only half of the frequencies along the last of `axes`.
  bool real = false;
  // For the inverse of that: the signal has 2 * m - 1 samples for m frequencies, and not one fewer.
  bool odd = false;
  Norm norm = Norm::kBackward;

  static constexpr TypeSet kTypes = kRealsAndBool | kComplexNumbers;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;

  // These are for both devices.
  ArraySpec SignalOf(const ArraySpec& input) const;
  double ScaleFor(const ArraySpec& signal) const;
  Method MethodFor(const Operand& input, int64_t scratch_bytes) const;
};

}  // namespace gpulane
