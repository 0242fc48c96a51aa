#pragma once

#include "gpu/array/order_key.h"
#include "gpu/ops/contract.h"

namespace gpulane {

// numpy.unique for types of up to 16 bits, by counting each value. It has the results of a Runs.
// Its NaN is always the same one, and its zero is -0.0 only if 0.0 does not occur.
struct Distinct {
  bool counts = false;

  // Whether it can stand for a Sort and a Runs.
  static bool Takes(DType dtype, bool distinct_nans) {
    return SizeOf(dtype) <= 2 && !(distinct_nans && IsInexact(dtype));
  }

  static constexpr TypeSet kTypes = kOrderedTypes;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;

  // Calls `visit.template operator()<T>()`, which gives a Status.
  template <typename Visitor>
  static absl::Status DispatchNarrow(DType dtype, Visitor visit) {
    return Dispatch<kTypes>(dtype, [&]<typename T>() -> absl::Status {
      if constexpr (sizeof(T) <= 2) return visit.template operator()<T>();
      return absl::InternalError("a wide type has too many values to count");
    });
  }
};

// Turns the tallies of all keys, as ToSignedZeroKey() gives them, into a Distinct's results.
template <typename T>
struct Listing {
  Listing(const Distinct& op, const KernelArgs& args, const unsigned long long* of_keys)
      : tallies(of_keys),
        values(args.results[0].as<T>()),
        counts(op.counts ? args.results[1].as<int64_t>() : nullptr) {}

  // It is 0 for a key that is not listed.
  GPULANE_HOST_DEVICE int64_t CountOf(int key) const {
    constexpr int kZero = kSignBit<T>;
    if (!kIsInexact<T> || (key != kZero && key != kZero - 1)) return tallies[key];
    return (key == kZero) == (tallies[kZero] != 0) ? tallies[kZero] + tallies[kZero - 1] : 0;
  }

  GPULANE_HOST_DEVICE void operator()(int64_t place, int key) const {
    values[place] = FromOrderKey<T>(key, false);
    if (counts != nullptr) counts[place] = CountOf(key);
  }

  const unsigned long long* tallies;
  T* values;
  int64_t* counts;
};

}  // namespace gpulane
