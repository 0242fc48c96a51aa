#include "gpu/ops/generate/generate.h"

#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "gpu/array/convert.h"
#include "gpu/ops/carry/carry.h"

namespace gpulane {
namespace {

bool IsExactInteger(double value) { return std::abs(value) < 0x1p53 && std::trunc(value) == value; }

bool Holds(DType dtype, double value) {
  return Dispatch<kAnyType>(dtype, [&]<typename T>() {
    const auto held = Convert<double>(Convert<T>(value));
    return IsInexact(dtype) ? std::isinf(held) == std::isinf(value) : held == value;
  });
}

class Counter final : public RunningScan {
 public:
  Counter(Generate op, int64_t row_elements) : op_(std::move(op)), row_elements_(row_elements) {}

  ValueId Next(BlockBuilder& block, std::vector<ValueId> operands, Range rows) override {
    op_.skipped = rows.begin * row_elements_;
    return block.Do(op_, std::move(operands));
  }

 private:
  Generate op_;
  const int64_t row_elements_;
};

}  // namespace

absl::StatusOr<Signature> Generate::Describe(Operands operands) const {
  const bool whole = IsExactInteger(start) && IsExactInteger(step);
  const ArraySpec result{dtype.value_or(whole ? DType::kInt64 : DType::kFloat64),
                         shape ? *shape : operands[0].spec.shape};
  RETURN_IF_ERROR(result.Validate());
  if (!IsInexact(result.dtype) && !whole) {
    return InvalidArgument(NameOf(result.dtype), " needs whole numbers under 2^53 in size, not ",
                           absl::StrFormat("%.17g", IsExactInteger(start) ? step : start));
  }
  if (!Holds(result.dtype, start)) {
    return InvalidArgument(absl::StrFormat("%.17g", start), " does not fit ", NameOf(result.dtype));
  }
  if (result.dtype == DType::kBool && step != 0) return InvalidArgument("bool has no sequences");
  Signature signature{.results = {{"result", result}}};
  if (!shape) signature.operand_types = {operands[0].spec.dtype};
  return signature;
}

AxisMap Generate::MapAxes(Operands operands, int) const {
  return shape ? AxisMap() : AxisMap::Like(0, operands[0].spec.rank());
}

absl::StatusOr<FlowRule> Generate::Flow(Operands operands) const {
  const int64_t row = operands[0].spec.Extent(1, operands[0].spec.rank());
  return FlowByCarry{[op = *this, row] { return std::make_unique<Counter>(op, row); }};
}

}  // namespace gpulane
