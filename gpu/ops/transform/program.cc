#include "gpu/ops/transform/program.h"

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "absl/log/check.h"

namespace gpulane {
namespace {

using Action = Instruction::Action;
using Argument = Elementwise::Argument;
using Node = Elementwise::Node;
using Source = Instruction::Source;

class Compiler {
 public:
  explicit Compiler(const std::vector<Node>& nodes)
      : nodes_(nodes), kept_until_(nodes.size()), temporary_(nodes.size()) {
    std::array<int, 2> held = {kPartial, kPartial};
    for (int at = 0; at < std::ssize(nodes); ++at) {
      const Node& node = nodes[at];
      for (const Argument& argument : node.arguments) {
        // By the time clip reads its upper bound, the accumulator has moved on.
        const bool late = node.function == "clip" && &argument == &node.arguments[2];
        if (const int read = NodeOf(argument);
            read != kPartial && (read != held[node.total && !node.reduction] || late)) {
          kept_until_[read] = at;
        }
      }
      if (node.reduction) held[false] = NodeOf(node.arguments[0]);
      held[node.total] = at;
    }
  }

  std::optional<Program> Compile() && {
    for (int at = 0; at < std::ssize(nodes_); ++at) {
      const Node& node = nodes_[at];
      on_totals_ = node.total;
      node.reduction ? Reduce(node, *node.reduction) : Compute(node);
      machine().accumulated = at;
      if (node.stored)
        Emit({.action = Action::kStore,
              .index = Array(stores_++),
              .type = ElementType::Of(node.result)});
      if (kept_until_[at] > 0) Keep(at);
      for (const DType dtype : {node.type, node.result}) {
        program_.wide |= SizeOf(RealFor(dtype)) == 8;
        program_.complex |= IsComplex(dtype);
      }
    }
    const auto has_half = [](const Node& node) { return IsHalf(node.type) || IsHalf(node.result); };
    if (program_.wide && std::ranges::any_of(nodes_, has_half)) program_.weight = Weight::kHeavy;
    program_.temporaries = static_cast<int>(machines_[false].busy_until.size());
    if (!fits_) return std::nullopt;
    for (Instruction& each : std::span(program_.instructions, program_.size))
      each.quick = IsQuick(each);
    return program_;
  }

 private:
  // In place of a node, an accumulator has an operand, or part of the work on one.
  static constexpr int kPartial = -1;

  struct Machine {
    int accumulated = kPartial;
    // For each temporary, the last node that reads it.
    std::vector<int> busy_until;
  };

  static int NodeOf(const Argument& argument) {
    return argument.kind == Argument::Kind::kNode ? argument.index : kPartial;
  }

  static bool AreSame(const Argument& a, const Argument& b) {
    return a.kind == b.kind && a.kind != Argument::Kind::kImmediate && a.index == b.index;
  }

  bool IsQuick(const Instruction& instruction) const {
    const bool of_number =
        instruction.source == Source::kImmediate || instruction.source == Source::kTotal;
    const bool in_place =
        instruction.action == Action::kUnary
            ? instruction.source == Source::kAccumulator
            : instruction.action == Action::kBinary && of_number && !instruction.swapped;
    return in_place && program_.weight == Weight::kLight &&
           instruction.type == ElementType::Of(program_.wide ? DType::kFloat64 : DType::kFloat32);
  }

  Machine& machine() { return machines_[on_totals_]; }

  void Reduce(const Node& node, uint8_t reduction) {
    on_totals_ = false;
    const Argument& elements = node.arguments[0];
    if (!InAccumulator(elements)) Emit(Read(Action::kMove, elements, node.type));
    machine().accumulated = NodeOf(elements);
    on_totals_ = true;
    Emit({.action = Action::kReduce, .index = reduction, .type = ElementType::Of(node.type)});
  }

  void Compute(const Node& node) {
    const auto& a = node.arguments;
    if (node.function->rule.integers == TypeRule::Integers::kUnchanged && !IsInexact(node.type))
      return Emit(Read(Action::kMove, a[0], node.type));
    if (node.function == "multiply" && IsFloat(node.type) && AreSame(a[0], a[1]))
      return Apply(Action::kUnary, "square", node, a[0]);
    if (!node.function->compiled) {
      return a.size() == 1 ? Apply(Action::kUnary, node.function, node, a[0])
                           : Binary(Action::kBinary, node.function, node, a[0], a[1]);
    }
    if (node.function == "astype" && IsInexact(node.type) &&
        (IsSigned(node.result) || IsUnsigned(node.result))) {
      const Argument partial{Argument::Kind::kNode, kPartial};
      const Node widened{node.function, WidenedType(node.type), node.result};
      const bool half = IsHalf(node.type);
      if (half) Apply(Action::kCast, node.function, {node.function, node.type, widened.type}, a[0]);
      Apply(Action::kUnary, "trunc", widened, half ? partial : a[0]);
      return Apply(Action::kCast, node.function, widened, partial);
    }
    if (node.function == "cast" || node.function == "astype")
      return Apply(Action::kCast, node.function, node, a[0]);
    if (node.function == "negative") return Apply(Action::kUnary, "negate", node, a[0]);
    if (node.function == "bitwise_invert") {
      // A load makes this the type's own ones, which for bool is a single bit.
      const Argument ones{.kind = Argument::Kind::kImmediate, .bits = ~uint64_t{0}};
      return Binary(Action::kBinary, "bitwise_xor", node, a[0], ones);
    }
    if (node.function == "where") {
      Emit(Read(Action::kTest, a[0], DType::kBool));
      return Binary(Action::kSelect, node.function, node, a[1], a[2]);
    }
    CHECK(node.function == "clip") << node.function->name << " has no instructions";
    Binary(Action::kBinary, "maximum", node, a[0], a[1]);
    Apply(Action::kBinary, "minimum", node, a[2]);
  }

  void Binary(Action action, Function function, const Node& node, const Argument& left,
              const Argument& right) {
    if (InAccumulator(left)) return Apply(action, function, node, right);
    if (InAccumulator(right)) return Apply(action, function, node, left, /*swapped=*/true);
    Emit(Read(Action::kMove, left, node.type));
    Apply(action, function, node, right);
  }

  void Apply(Action action, Function function, const Node& node, const Argument& argument,
             bool swapped = false) {
    Instruction instruction = Read(action, argument, node.type);
    instruction.function = function.number();
    instruction.swapped = swapped;
    instruction.to = ElementType::Of(node.result);
    Emit(instruction);
    if (function->weight == Weight::kHeavy) program_.weight = Weight::kHeavy;
    machine().accumulated = kPartial;
  }

  Instruction Read(Action action, const Argument& argument, DType type) {
    Instruction instruction{.action = action,
                            .type = ElementType::Of(type),
                            .immediate = argument.bits,
                            .imaginary_immediate = argument.imaginary_bits};
    if (argument.kind == Argument::Kind::kOperand) {
      instruction.source = Source::kOperand;
      instruction.index = Array(argument.index);
    } else if (argument.kind == Argument::Kind::kImmediate) {
      instruction.source = Source::kImmediate;
    } else if (!InAccumulator(argument)) {
      instruction.source = nodes_[argument.index].total ? Source::kTotal : Source::kTemporary;
      instruction.index = temporary_[argument.index];
    }
    return instruction;
  }

  void Keep(int at) {
    std::vector<int>& busy_until = machine().busy_until;
    auto free = std::ranges::find_if(busy_until, [&](int until) { return until <= at; });
    if (free == busy_until.end()) free = busy_until.emplace(free);
    *free = kept_until_[at];
    fits_ &= busy_until.size() <= Program::kMaxTemporaries;
    temporary_[at] = static_cast<uint8_t>(free - busy_until.begin());
    Emit({.action = Action::kKeep, .index = temporary_[at]});
  }

  bool InAccumulator(const Argument& argument) {
    return argument.kind == Argument::Kind::kNode && argument.index == machine().accumulated;
  }

  uint8_t Array(int index) {
    fits_ &= index < Program::kMaxArrays;
    return static_cast<uint8_t>(index);
  }

  void Emit(Instruction instruction) {
    instruction.on_totals = on_totals_;
    fits_ &= program_.size < Program::kMaxInstructions;
    if (fits_) program_.instructions[program_.size++] = instruction;
  }

  const std::vector<Node>& nodes_;
  // For each node, the last that reads it from a temporary (0 if none does), and which that is.
  std::vector<int> kept_until_;
  std::vector<uint8_t> temporary_;
  // That of the elements and that of the totals, and which of them gets the next instruction.
  std::array<Machine, 2> machines_;
  bool on_totals_ = false;
  int stores_ = 0;
  bool fits_ = true;
  Program program_ = {};
};

}  // namespace

std::optional<Program> Compile(const Elementwise& op) { return Compiler(op.nodes).Compile(); }

absl::StatusOr<Program> Bind(const Elementwise& op, const KernelArgs& args, const Shape& shape) {
  std::optional<Program> program = Compile(op);
  if (!program) return absl::InternalError("too many steps were fused");
  for (size_t i = 0; i < args.operands.size(); ++i) {
    program->operands[i] = args.operands[i].data;
    program->broadcasts[i] = Broadcast(args.operands[i].spec.shape, shape);
  }
  std::ranges::transform(args.results, program->results, &View::data);
  return *program;
}

}  // namespace gpulane
