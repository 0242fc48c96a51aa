// The state that an operation carries from one block of a flow to the next. It only adds kernels to
// each block's plan, so the device does all of the arithmetic.
#pragma once

#include <optional>
#include <vector>

#include "gpu/ops/carry/block_builder.h"

namespace gpulane {

// For FlowByCarry.
class RunningScan {
 public:
  virtual ~RunningScan() = default;

  // Takes the operands' next `rows`, of which there is at least one, and gives the result's.
  virtual ValueId Next(BlockBuilder& block, std::vector<ValueId> operands, Range rows) = 0;
};

// For FlowIntoTotal.
class RunningReduction {
 public:
  virtual ~RunningReduction() = default;

  // Takes the operands' next `rows`, of which there is at least one.
  virtual void Add(BlockBuilder& block, std::vector<ValueId> operands, Range rows) = 0;

  // The result's elements, in any type and shape. Nothing if it has had no elements.
  virtual std::optional<ValueId> Finish(BlockBuilder& block) = 0;
};

}  // namespace gpulane
