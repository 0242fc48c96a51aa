#pragma once

#include "gpu/array/order_key.h"
#include "gpu/ops/contract.h"

namespace gpulane {

// Finds the place of one value among sorted elements, on both devices.
template <typename T>
struct Searcher {
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    places[index] = PlaceOf(values[index]);
  }

  GPULANE_HOST_DEVICE int64_t PlaceOf(T value) const {
    const OrderKey<T> key = ToOrderKey(value, false);
    int64_t first = 0;
    for (int64_t left = length; left > 0;) {
      const int64_t half = left / 2;
      const OrderKey<T> middle = ToOrderKey(sorted[first + half], false);
      const bool after = right ? middle <= key : middle < key;
      first += after ? half + 1 : 0;
      left = after ? left - half - 1 : half;
    }
    return first;
  }

  const T* sorted;
  int64_t length;
  const T* values;
  int64_t* places;
  bool right;
};

// numpy.searchsorted, in the order of Sort. Operands: the sorted array, and the values.
struct Search {
  // A value goes after the elements that equal it, and not before them.
  bool right = false;

  static constexpr TypeSet kTypes = kOrderedTypes;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;

  // For both devices.
  static Method MethodFor(Operands operands);

  // Calls visit() with the Searcher of one launch.
  template <typename Visitor>
  absl::Status DispatchSearcher(const KernelArgs& args, Visitor visit) const {
    const View& sorted = args.operands[0];
    return Dispatch<kTypes>(sorted.spec.dtype, [&]<typename T>() {
      return visit(Searcher<T>{sorted.as<T>(), sorted.spec.count(),
                               args.operands[1].as<T>() + args.part.rows.begin,
                               args.results[0].as<int64_t>() + args.part.rows.begin, right});
    });
  }
};

}  // namespace gpulane
