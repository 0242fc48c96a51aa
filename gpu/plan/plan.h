#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "gpu/ops/op.h"

namespace gpulane {

// Memory that is not a job's own: a stored array's, or a region's. It stays valid while this is
// held.
struct ExternalMemory {
  static constexpr int kHost = -1;

  std::shared_ptr<char> address;
  // The index of its device.
  int device = kHost;
  // Not 0 if its bytes never change. All memory that has this number has the same bytes.
  uint64_t identity = 0;
  // It is device memory that another process has mapped, and can write to at any time.
  bool exported = false;

  ExternalMemory At(int64_t offset) const {
    return {.address = {address, address.get() + offset}, .device = device, .exported = exported};
  }
};

// A request, checked whole and independent of any device. PlanBuilder makes it.
struct Plan {
  // An array that lives on the device while the job needs it.
  struct Value {
    ArraySpec spec;
    bool weak = false;
    // Its elements, if they are few and were known when planning.
    std::optional<std::vector<std::byte>> constant;
    // Where its elements are already. On the job's own device, they may be read in place.
    std::optional<ExternalMemory> origin;
    // Device memory to fill with it, in place of a buffer of the job's. If that is exported, it is
    // only an offer: the value is an output whose Sink gives the same address.
    std::optional<ExternalMemory> target;
    // An output that stays on the device. Its memory goes to the caller in Report::kept.
    bool kept = false;
    // Not 0 while its lengths depend on data that has yet to be computed, and `spec` has their
    // upper bounds. Values with the same number and the same bounds will have the same shape.
    int bound = 0;
    // For a constant that planning made by casting another, that one.
    std::optional<ValueId> cast_from;
    // As Operand's.
    bool integral = false;
    // One that nothing reads never reaches the device's memory.
    bool used = false;

    // Where it could lie on `device`, if not in a buffer of the job's. Placement decides.
    const ExternalMemory* LocationOn(int device) const {
      return target ? &*target : origin && origin->device == device ? &*origin : nullptr;
    }

    Operand AsOperand() const {
      return {spec, weak, constant ? constant->data() : nullptr, bound != 0, integral};
    }
  };

  struct Port {
    std::string name;
    ValueId value;
  };

  // One operation: a step's own, a cast that it needs, or several elementwise ones fused.
  struct Kernel {
    Op op;
    // If it works element by element, the same as an Elementwise.
    std::optional<Op> elementwise;
    // The steps whose time it is, and those of them that it names the algorithm of.
    Range steps;
    std::vector<int> owners;
    std::vector<ValueId> operands;
    std::vector<ValueId> results;
    Cut cut;
    // Where it leaves its results' length, if they are counted.
    std::optional<ValueId> length;
    // The job fails with `error` unless this int32 comes out 0.
    std::optional<ValueId> flag;
    absl::Status error;

    // All that it writes, in the order that its operation expects.
    std::vector<ValueId> written() const {
      std::vector<ValueId> all = results;
      if (length) all.push_back(*length);
      if (flag) all.push_back(*flag);
      return all;
    }

    // For one that now does that kernel's work too.
    void TakeStepsOf(const Kernel& other) {
      steps = {std::min(steps.begin, other.steps.begin), std::max(steps.end, other.steps.end)};
      for (const int owner : other.owners) {
        if (std::ranges::count(owners, owner) == 0) owners.push_back(owner);
      }
    }
  };

  struct Step {
    // What errors call it. Empty if it is the only one.
    std::string label;
    std::string_view operation;
    // Fusion may leave them out of memory.
    std::vector<Port> results;
  };

  // By their ValueId.
  std::vector<Value> values;
  // What the job's Source supplies and its Sink receives. Both refer to these by position.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  // All of the request's inputs, wherever their elements are.
  std::vector<Port> named_inputs;
  // In an order in which they can run.
  std::vector<Kernel> kernels;
  std::vector<Step> steps;
  // Its kept output is left unwritten, for uploads to fill.
  bool only_allocates = false;
  // The device that has the places which the Sink gives for outputs, unless those are on the host.
  std::optional<int> output_device;

  const ArraySpec& SpecOf(const Port& port) const { return values[port.value].spec; }
  const std::string& LabelOf(const Kernel& kernel) const { return steps[kernel.steps.begin].label; }

  std::vector<Operand> OperandsOf(std::span<const ValueId> ids) const {
    std::vector<Operand> operands;
    operands.reserve(ids.size());
    for (const ValueId id : ids) operands.push_back(values[id].AsOperand());
    return operands;
  }
};

}  // namespace gpulane
