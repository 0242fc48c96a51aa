#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "gpu/ops/op.h"

namespace gpulane {

// A position in Plan::values.
using ValueId = int;

// A request, checked whole and independent of any device. PlanBuilder makes it.
struct Plan {
  // An array that lives on the device while the job runs.
  struct Value {
    ArraySpec spec;
    bool weak = false;
    // Its elements, if they are few and were known when planning.
    std::optional<std::vector<std::byte>> constant;
    // A constant that nothing reads is never copied to the device.
    bool used = false;

    Operand AsOperand() const { return {spec, weak, constant ? constant->data() : nullptr}; }
  };

  struct Port {
    std::string name;
    ValueId value;
  };

  // One operation: a step's own, or a cast that it needs.
  struct Kernel {
    Op op;
    int step;
    std::vector<ValueId> operands;
    std::vector<ValueId> results;
    Cut cut;
  };

  // The job fails with `error` unless the int32 `flag` comes out 0.
  struct Check {
    ValueId flag;
    absl::Status error;
  };

  struct Step {
    // What errors call it. Empty if it is the only one.
    std::string label;
    std::string_view operation;
    // Its own kernel.
    int kernel;
  };

  std::vector<Value> values;
  // What the job's Source supplies and its Sink receives. Both refer to these by position.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  // In an order in which they can run.
  std::vector<Kernel> kernels;
  std::vector<Check> checks;
  std::vector<Step> steps;

  const ArraySpec& SpecOf(const Port& port) const { return values[port.value].spec; }
};

}  // namespace gpulane
