#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gpu/ops/contract.h"
#include "gpu/ops/convolve/boundary.h"

namespace gpulane {

// Convolution or correlation in one or two dimensions. Operands: the input and the mask.
struct Convolve {
  static constexpr std::string_view kName = "convolve";

  enum class Mode : uint8_t { kSame, kFull, kValid, kCausal };

  Mode mode = Mode::kSame;
  Boundary boundary = Boundary::kZero;
  bool correlate = false;
  // The input's axis for each axis of the mask. Empty means the last ones.
  std::vector<int> axes;
  // The input's axis along which each position has its own mask. The mask then has one more axis.
  std::optional<int> channel_axis;
  // Empty lets the device choose.
  std::string algorithm;

  absl::StatusOr<Signature> Describe(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const Call& call) const;
  absl::Status Run(const CudaContext& cuda, const Call& call) const;
};

}  // namespace gpulane
