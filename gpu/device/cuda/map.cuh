// output[i] = function(input[i]), at the speed of a copy.
#pragma once

#include <algorithm>

#include "gpu/device/cuda/packets.cuh"
#include "gpu/ops/cut.h"

namespace gpulane {

// A thread takes one aligned packet, or what lies in `range` of the packet at either end.
template <int kWidth, typename In, typename Out, typename Function>
__global__ void MapKernel(const In* input, Out* output, Range range, Function function) {
  const int64_t first = (range.begin / kWidth + ThreadIndex()) * kWidth;
  if (first >= range.begin && first + kWidth <= range.end) {
    const auto in = *reinterpret_cast<const Packet<In, kWidth>*>(input + first);
    Packet<Out, kWidth> out;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) out.elements[i] = function(in.elements[i]);
    *reinterpret_cast<Packet<Out, kWidth>*>(output + first) = out;
  } else {
#pragma unroll 1
    for (int64_t i = max(first, range.begin); i < min(first + kWidth, range.end); ++i) {
      output[i] = function(input[i]);
    }
  }
}

// `input` and `output` are whole arrays, and so are aligned. They may be the same one.
template <typename In, typename Out, typename Function>
absl::Status Map(const CudaContext& cuda, const In* input, Out* output, Range range,
                 Function function) {
  constexpr int kWidth = 16 / std::max(sizeof(In), sizeof(Out));
  const int64_t packets = CeilDiv(range.end, kWidth) - range.begin / kWidth;
  return Launch(cuda, GridFor(packets), MapKernel<kWidth, In, Out, Function>, input, output, range,
                function);
}

}  // namespace gpulane
