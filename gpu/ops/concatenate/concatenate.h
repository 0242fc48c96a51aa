#pragma once

#include <algorithm>
#include <bit>

#include "base/status_macros.h"
#include "gpu/array/divisor.h"
#include "gpu/ops/contract.h"

namespace gpulane {

// Copies the elements of one operand to their places in the result, on both devices.
template <typename Bits>
struct Placer {
  GPULANE_HOST_DEVICE Bits* PlaceOf(int64_t index) const {
    return to + index + width.Quotient(index) * (pitch - width.value());
  }

  const Bits* from;
  Bits* to;
  // The elements from the joined axis on: the operand's, and the result's.
  Divisor width;
  int64_t pitch;
};

// numpy.concatenate of all its operands.
struct Concatenate {
  int axis = 0;

  static constexpr TypeSet kTypes = kAnyType;
  absl::StatusOr<Signature> Describe(Operands operands) const;
  AxisMap MapAxes(Operands operands, int result) const;
  absl::StatusOr<FlowRule> Flow(Operands operands) const;
  absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const;
  absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const;
  absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const;
  absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const;

  // Calls place(count, placer), which gives a Status, for each operand that is not empty. They
  // count in the widest units that all of the runs are made of.
  template <typename Place>
  absl::Status ForEachOperand(const KernelArgs& args, Place place) const {
    const auto width_of = [&](const View& view) {
      const AxisLayout layout = LayoutAround(view.spec, axis);
      return layout.length * layout.inner * SizeOf(view.spec.dtype);
    };
    uint64_t widths = 16;
    for (const View& operand : args.operands) widths |= width_of(operand);
    const int unit = 1 << std::countr_zero(widths);
    const DType of_that_size = std::ranges::find(kAllTypes, unit, &TypeInfo::size)->dtype;
    return DispatchBits(of_that_size, [&]<typename Bits>() -> absl::Status {
      Bits* to = args.results[0].as<Bits>();
      for (const View& operand : args.operands) {
        if (operand.spec.count() == 0) continue;
        const int64_t width = width_of(operand) / unit;
        const Placer<Bits> placer{operand.as<Bits>(), to, Divisor(width),
                                  width_of(args.results[0]) / unit};
        RETURN_IF_ERROR(place(operand.spec.bytes() / unit, placer));
        to += width;
      }
      return absl::OkStatus();
    });
  }
};

}  // namespace gpulane
