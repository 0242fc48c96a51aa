#pragma once

#include <optional>
#include <vector>

#include "absl/strings/cord.h"
#include "gpu/ops/op.h"
#include "gpu/ops/transform/function.h"

namespace gpulane {

struct HostArray {
  ArraySpec spec;
  absl::Cord bytes;
};

// An array that passes from each block to the next, once one has set it.
using Carry = std::optional<HostArray>;

// Adds kernels to the plan of one block of a flow.
//
// So that its users can read as formulas, an error sticks. After one, the other methods do nothing.
class BlockBuilder {
 public:
  virtual ~BlockBuilder() = default;

  virtual ValueId Load(const HostArray& array) = 0;
  ValueId Real(double number);
  ValueId Integer(int64_t number);

  // These give the first result.
  virtual ValueId Do(const Op& op, std::vector<ValueId> operands) = 0;
  ValueId Do(Function function, std::vector<ValueId> operands);
  ValueId Cast(ValueId value, DType to);
  ValueId Reshape(ValueId value, const Shape& shape);

  // Another result of the last Do().
  virtual ValueId Result(int index) const = 0;

  // One run of the elements of each of `parts`, one after another, in a new shape.
  ValueId Concatenate(std::vector<ValueId> parts, std::vector<Range> runs, Shape shape);

  // As numpy.concatenate, after giving both the `row` shape beyond their first axis.
  ValueId Join(ValueId first, ValueId second, const Shape& row);

  // `carry` has to stay where it is until the block's job has ended.
  virtual std::optional<ValueId> Get(const Carry& carry) = 0;
  virtual void Set(Carry& carry, ValueId value) = 0;

 protected:
  // Empty after an error.
  virtual ArraySpec SpecOf(ValueId value) const = 0;
};

}  // namespace gpulane
