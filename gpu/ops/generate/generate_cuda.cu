#include "gpu/device/cuda/packets.cuh"
#include "gpu/ops/generate/generate.h"

namespace gpulane {
namespace {

// A thread writes 16 bytes, or what is left at the end.
template <typename T>
struct WritePacket {
  static constexpr int kWidth = 16 / sizeof(T);
  Progression<T> progression;
  T* result;
  int64_t count;

  __device__ void operator()(int64_t index) const {
    const int64_t first = index * kWidth;
    if (first + kWidth > count) {
      for (int64_t i = first; i < count; ++i) result[i] = progression(i);
      return;
    }
    Packet<T, kWidth> packet;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) packet.elements[i] = progression(first + i);
    StorePacket(result + first, packet);
  }
};

}  // namespace

absl::StatusOr<Method> Generate::Choose(const CudaContext&, Operands) const {
  return Method{"elementwise", Cost::Passes(1)};
}

absl::Status Generate::Run(const CudaContext& cuda, const KernelArgs& args) const {
  const View& result = args.results[0];
  const int64_t count = result.spec.count();
  return DispatchProgression(*this, result.spec.dtype, [&]<typename T>(Progression<T> progression) {
    return ForEachIndex(cuda, CeilDiv(count, WritePacket<T>::kWidth),
                        WritePacket<T>{progression, result.as<T>(), count});
  });
}

}  // namespace gpulane
