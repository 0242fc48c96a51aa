// Sorts one line of float keys. CUB's order is NumPy's but for NaNs, which it puts at both ends by
// their sign, in the order of their bits. If there are any, the numbers are moved to the front, and
// the NaNs are picked from the input once more.
#pragma once

#include <cub/device/device_select.cuh>

#include "gpu/array/convert.h"
#include "gpu/ops/sort/cuda/radix.cuh"
#include "gpu/ops/sort/sort.h"

namespace gpulane {

// Two threads find where the NaNs at the start and at the end stop.
template <typename T>
__global__ void FindNumbers(const T* sorted, int64_t count, Range* numbers) {
  const bool from_start = threadIdx.x == 0;
  const auto at = [&](int64_t i) { return sorted[from_start ? i : count - 1 - i]; };
  const auto sign = [](T x) {
    return std::bit_cast<Unsigned<sizeof(T)>>(x) >> (8 * sizeof(T) - 1);
  };
  int64_t nans = 0;
  for (int64_t end = IsNan(at(0)) ? count : 0; nans < end;) {
    const int64_t middle = (nans + end) / 2;
    if (IsNan(at(middle)) && sign(at(middle)) == sign(at(0))) {
      nans = middle + 1;
    } else {
      end = middle;
    }
  }
  if (from_start) {
    numbers->begin = nans;
  } else {
    numbers->end = count - nans;
  }
}

struct IsNanKey {
  template <typename T>
  __device__ bool operator()(T value) const {
    return IsNan(value);
  }
};

template <typename T>
class FloatSort {
 public:
  // The three steps use the same memory in turn.
  absl::Status Reserve(const CudaContext& cuda, const Sort&, const ArraySpec& keys,
                       ScratchCursor& scratch) {
    const int64_t count = keys.count();
    numbers_ = scratch.Take<Range>(1);
    picked_ = scratch.Take<int64_t>(1);
    RETURN_IF_ERROR(RadixSortLine<T>(cuda, sorting_, nullptr, nullptr, count));
    RETURN_IF_ERROR(PickNans(cuda, nullptr, nullptr, count));
    sorting_.data = picking_.data = scratch.Take<char>(
        std::max<int64_t>(std::max(sorting_.bytes, picking_.bytes), keys.bytes()));
    return absl::OkStatus();
  }

  absl::Status Run(const CudaContext& cuda, const Sort& op, const KernelArgs& args) {
    const int64_t count = args.operands[0].spec.count();
    const T* const input = args.operands[0].as<T>();
    T* const output = args.results[0].as<T>();
    RETURN_IF_ERROR(RadixSortLine(cuda, sorting_, input, output, count, op.descending));
    RETURN_IF_ERROR(Launch(cuda, {1, dim3(2)}, FindNumbers<T>, output, count, numbers_));
    Range numbers;
    RETURN_IF_ERROR(ReadBack(cuda, numbers_, std::span(&numbers, 1)));
    const int64_t kept = std::max<int64_t>(numbers.size(), 0);
    if (kept == count) return absl::OkStatus();
    if (numbers.begin > 0 && kept > 0) {
      const auto copy = [&](void* to, const void* from) {
        return cudaMemcpyAsync(to, from, kept * sizeof(T), cudaMemcpyDeviceToDevice, cuda.stream);
      };
      RETURN_IF_CUDA_ERROR(copy(sorting_.data, output + numbers.begin));
      RETURN_IF_CUDA_ERROR(copy(output, sorting_.data));
    }
    return PickNans(cuda, input, output + kept, count);
  }

 private:
  absl::Status PickNans(const CudaContext& cuda, const T* input, T* nans, int64_t count) {
    return CudaStatus(cub::DeviceSelect::If(picking_.data, picking_.bytes, input, nans, picked_,
                                            count, IsNanKey(), cuda.stream),
                      "select");
  }

  Range* numbers_ = nullptr;
  int64_t* picked_ = nullptr;
  Workspace sorting_;
  Workspace picking_;
};

}  // namespace gpulane
