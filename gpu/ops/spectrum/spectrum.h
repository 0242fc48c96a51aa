#pragma once

#include "gpu/ops/op.h"
#include "gpu/ops/spectrum/framing.h"

namespace gpulane {

// What is subtracted from a segment.
enum class Detrend : uint8_t { kNone, kConstant, kLinear };

// The spectra of segments along a new last axis, in one pass. Operands: signals in floats, and a
// window of real numbers.
struct Spectrum {
  Framing framing;
  int64_t fft_length;
  Detrend detrend = Detrend::kNone;
  // Only the frequencies up to half of the rate. The signals are then real.
  bool one_sided = false;
  // Squared magnitudes, with those of the frequencies that are left out added to their opposites'.
  bool power = false;
  double scale = 1;
  // Gives the mean of the segments' power, and so drops their axis.
  bool averages = false;
  std::optional<Excerpt> excerpt;

  // Real segments of an even length are transformed as half as many complex numbers.
  bool packs() const { return one_sided && fft_length % 2 == 0; }
  int64_t transform_length() const { return packs() ? fft_length / 2 : fft_length; }
  int64_t frequencies() const { return one_sided ? fft_length / 2 + 1 : fft_length; }

  // Whether a segment of that type fits the fast memory of any device. Only then may it be used.
  bool Fits(DType dtype) const;
  static constexpr int kMaxTransformBytes = 16 << 10;

  static constexpr TypeSet kTypes = kRealsAndBool | kComplexNumbers;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  std::optional<Op> FollowedBy(const Op& next) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;
};

}  // namespace gpulane
