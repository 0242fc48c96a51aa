#include "gpu/ops/increment/increment.h"

#include <cmath>
#include <limits>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "gpu/ops/transform/elementwise.h"

namespace gpulane {
namespace {

std::string Format(const Increment& op) {
  if (const double* by = std::get_if<double>(&op.by)) return absl::StrFormat("%.15g", *by);
  return absl::StrCat(std::get<absl::int128>(op.by));
}

absl::Status CheckFitsInteger(const Increment& op, DType dtype) {
  const absl::int128 span = absl::int128(1) << (8 * SizeOf(dtype));
  const absl::int128 high = (IsSigned(dtype) ? span / 2 : span) - 1;
  const absl::int128 low = IsSigned(dtype) ? -span / 2 : -high;
  const auto fits = [&](auto by) {
    return std::abs(static_cast<double>(by)) < 0x1p100 && absl::int128(by) >= low &&
           absl::int128(by) <= high;
  };
  if (std::visit(fits, op.by)) return absl::OkStatus();
  return InvalidArgument("by is ", Format(op), " but ", NameOf(dtype), " allows ", low, " to ",
                         high);
}

}  // namespace

absl::StatusOr<Signature> Increment::Describe(Operands operands) const {
  ArraySpec spec = operands[0].spec;
  const double amount = std::visit([](auto number) { return static_cast<double>(number); }, by);
  const bool whole = std::trunc(amount) == amount && std::isfinite(amount);
  if (operands[0].weak && !whole && !IsInexact(spec.dtype)) spec.dtype = DType::kFloat64;

  if (!IsInexact(spec.dtype)) {
    if (!whole) {
      return InvalidArgument("by is ", Format(*this), " but ", NameOf(spec.dtype),
                             " data needs a whole number");
    }
    RETURN_IF_ERROR(CheckFitsInteger(*this, spec.dtype));
    if (std::holds_alternative<double>(by) && std::abs(amount) >= 0x1p53) {
      return InvalidArgument("by is ", Format(*this),
                             ", which may have been rounded; give it as an integer (by_integer)");
    }
  } else if (RealFor(spec.dtype) == DType::kFloat32 && std::isfinite(amount) &&
             std::isinf(static_cast<float>(amount))) {
    return InvalidArgument("by is ", Format(*this), ", which ", NameOf(spec.dtype), " cannot hold");
  }
  return Signature{.operand_types = {spec.dtype},
                   .results = {{"result", spec}},
                   .cut = Cut::Elementwise(spec.count())};
}

Op Increment::AsElementwise(const Signature& signature) const {
  using Argument = Elementwise::Argument;
  const DType dtype = signature.operand_types[0];
  const Argument amount =
      DispatchAdd(*this, dtype, [&](auto add) { return Argument::Immediate(&add.amount, dtype); });
  return Elementwise{{{"add", dtype, dtype, {{Argument::Kind::kOperand, 0}, amount}}}};
}

AxisMap Increment::MapAxes(Operands operands, int) const {
  return AxisMap::Like(0, operands[0].spec.rank());
}

absl::StatusOr<FlowRule> Increment::Flow(Operands) const { return FlowByRow(); }

}  // namespace gpulane
