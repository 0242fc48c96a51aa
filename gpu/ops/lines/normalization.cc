#include "gpu/ops/lines/normalization.h"

#include <algorithm>
#include <bit>
#include <deque>

#include "gpu/ops/lines/line_pass.h"

namespace gpulane {
namespace {

using Argument = Elementwise::Argument;
using Kind = Reduce::Kind;
using Statistic = Normalization::Statistic;
using Term = Normalization::Term;
using Adjustment = Normalization::Adjustment;

// How a pass computes a value, whichever of its steps does that.
struct Expression {
  bool Is(Function wanted) const { return function == wanted; }
  bool Is(Kind wanted) const { return reduction != nullptr && reduction->kind == wanted; }

  DType dtype;
  // It has one of these four.
  std::optional<int> input;
  std::optional<double> number;
  std::optional<Function> function;
  const Reduce* reduction = nullptr;
  absl::InlinedVector<const Expression*, 3> arguments;
};

class Expressions {
 public:
  explicit Expressions(const LinePass& op) {
    for (int i = 0; i < std::ssize(op.inputs); ++i)
      of_values_[op.inputs[i]] = &all_.emplace_back(op.specs.at(op.inputs[i]).dtype, i);
    for (const LinePass::Step& step : op.steps) {
      if (const auto* const reduction = std::get_if<Reduce>(&step.op)) {
        of_values_[step.results[0]] =
            &all_.emplace_back(Expression{.dtype = op.specs.at(step.results[0]).dtype,
                                          .reduction = reduction,
                                          .arguments = {&Of(step.operands[0])}});
      } else {
        Add(std::get<Elementwise>(step.op), step);
      }
    }
  }

  const Expression& Of(ValueId id) const { return *of_values_.at(id); }

 private:
  void Add(const Elementwise& op, const LinePass::Step& step) {
    std::vector<const Expression*> of_nodes;
    auto result = step.results.begin();
    for (const Elementwise::Node& node : op.nodes) {
      Expression own{.dtype = node.result, .function = node.function};
      for (const Argument& argument : node.arguments) {
        own.arguments.push_back(argument.kind == Argument::Kind::kNode ? of_nodes[argument.index]
                                : argument.kind == Argument::Kind::kOperand
                                    ? &Of(step.operands[argument.index])
                                    : Immediate(argument.bits, node.type));
      }
      of_nodes.push_back(&all_.emplace_back(std::move(own)));
      if (node.stored) of_values_[*result++] = of_nodes.back();
    }
  }

  const Expression* Immediate(uint64_t bits, DType dtype) {
    Expression& made = all_.emplace_back(dtype);
    if (dtype == DType::kFloat64) made.number = std::bit_cast<double>(bits);
    if (dtype == DType::kFloat32) made.number = std::bit_cast<float>(static_cast<uint32_t>(bits));
    return &made;
  }

  std::deque<Expression> all_;
  std::map<ValueId, const Expression*> of_values_;
};

// Each Match...() tells whether an expression is its part of the form, and notes what it finds.
class Matcher {
 public:
  Matcher(const LinePass& op, const ArraySpec& result, int first_axis, int end_axis)
      : op_(op), result_(result), totals_(result.shape), line_(result.rank(), 1) {
    for (int axis = first_axis; axis < end_axis; ++axis) std::swap(totals_[axis], line_[axis]);
    form_.layout = {result.Extent(0, first_axis), result.Extent(first_axis, end_axis),
                    result.Extent(end_axis, result.rank())};
  }

  std::optional<Normalization> Match(const Expression& whole) {
    const Expression& quotient = *Peel(Peel(&whole, "add", form_.bias), "multiply", form_.gain);
    const bool matches = BroadcastsAlongLines() && Computes(quotient, "divide") &&
                         MatchNumerator(*quotient.arguments[0]) &&
                         MatchDenominator(*quotient.arguments[1], *quotient.arguments[0]);
    return matches ? std::optional(form_) : std::nullopt;
  }

 private:
  Shape Padded(ValueId id) const {
    Shape shape = op_.specs.at(id).shape;
    if (shape.size() < line_.size()) shape.insert(shape.begin(), line_.size() - shape.size(), 1);
    return shape;
  }

  bool BroadcastsAlongLines() const {
    return std::ranges::all_of(op_.steps, [&](const LinePass::Step& step) {
      const Shape made = Padded(step.results[0]);
      const auto* const reduction = std::get_if<Reduce>(&step.op);
      if (reduction == nullptr) return made == result_.shape || made == totals_;
      const ArraySpec& input = op_.specs.at(step.operands[0]);
      const AxisLayout own = LayoutAround(input, reduction->axis);
      return !reduction->skip_nan && input.shape == result_.shape && made == totals_ &&
             own.length == form_.layout.length && own.inner == form_.layout.inner;
    });
  }

  bool Computes(const Expression& value, Function function) const {
    return value.Is(function) && value.dtype == result_.dtype;
  }

  // What `function` combines with an input that has the shape of a line, or else `value` itself.
  const Expression* Peel(const Expression* value, Function function, int& input) const {
    for (int side = 0; side < 2 && Computes(*value, function); ++side) {
      const std::optional<int> own = value->arguments[side]->input;
      if (!own || Padded(op_.inputs[*own]) != line_) continue;
      input = *own;
      return value->arguments[1 - side];
    }
    return value;
  }

  // The kernels convert what the result's type holds, or what a mean would round anyway.
  const Expression* Uncast(const Expression* value) const {
    const bool converts =
        Computes(*value, "cast") &&
        (result_.dtype == DType::kFloat64 || FloatFor(value->arguments[0]->dtype) == result_.dtype);
    return converts ? value->arguments[0] : value;
  }

  bool MatchInput(const Expression& value) {
    const std::optional<int> input = Uncast(&value)->input;
    if (!input || op_.specs.at(op_.inputs[*input]).shape != result_.shape) return false;
    if (form_.input == Normalization::kAbsent) form_.input = *input;
    return form_.input == *input;
  }

  // An extreme is the same before a cast and after it.
  bool MatchOfInput(const Expression& value, Kind kind) {
    const Expression& total = kind == Kind::kMin || kind == Kind::kMax ? *Uncast(&value) : value;
    return total.Is(kind) && MatchInput(*total.arguments[0]);
  }

  bool MatchNumerator(const Expression& value) {
    form_.exponential = Computes(value, "exp");
    const Expression& centred = form_.exponential ? *value.arguments[0] : value;
    form_.subtracts = Computes(centred, "subtract");
    if (!form_.subtracts) return MatchInput(centred);
    const Expression& centre = *centred.arguments[1];
    form_.centre = MatchOfInput(centre, Kind::kMean)  ? Statistic::kSum
                   : MatchOfInput(centre, Kind::kMin) ? Statistic::kMin
                   : MatchOfInput(centre, Kind::kMax) ? Statistic::kMax
                                                      : Statistic::kNone;
    return form_.centre != Statistic::kNone && MatchInput(*centred.arguments[0]);
  }

  bool MatchDenominator(const Expression& value, const Expression& numerator) {
    if (const Expression* const adjusted = NoteAdjustment(value))
      return MatchDenominator(*adjusted, numerator);
    if (Computes(value, "subtract")) {
      // The range is the greatest of the numerators.
      form_.total = Statistic::kMax;
      return form_.centre == Statistic::kMin && !form_.exponential &&
             MatchOfInput(*value.arguments[0], Kind::kMax) &&
             MatchOfInput(*value.arguments[1], Kind::kMin);
    }
    const Expression& total = Uncast(&value)->Is(Kind::kMax) ? *Uncast(&value) : value;
    if (total.reduction == nullptr) return false;
    const Expression& terms = *total.arguments[0];
    const bool spread = total.Is(Kind::kVar) || total.Is(Kind::kStd);
    if (spread || total.Is(Kind::kMean))
      form_.divisor =
          std::max(static_cast<double>(form_.layout.length - total.reduction->ddof), 0.0);
    if (!spread) {
      if (total.Is(Kind::kMax)) form_.total = Statistic::kMax;
      return (total.Is(Kind::kSum) || total.Is(Kind::kMean) || total.Is(Kind::kMax)) &&
             MatchTerm(terms, numerator);
    }
    form_.term = Term::kDeviation;
    form_.root = total.Is(Kind::kStd);
    if (!form_.subtracts) form_.centre = Statistic::kSum;
    return form_.centre == Statistic::kSum && !form_.exponential && MatchInput(terms);
  }

  // Gives what `value` adjusts, if it is such a step and there is room for it.
  const Expression* NoteAdjustment(const Expression& value) {
    if (form_.adjustment_count == Normalization::kMaxAdjustments) return nullptr;
    const auto note = [&](Adjustment::Kind kind, int side) -> const Expression* {
      const std::optional<double> number =
          kind == Adjustment::Kind::kRoot ? 0 : value.arguments[1 - side]->number;
      if (!number) return nullptr;
      form_.adjustments[form_.adjustment_count++] = {kind, *number};
      return value.arguments[side];
    };
    if (Computes(value, "sqrt")) return note(Adjustment::Kind::kRoot, 0);
    if (Computes(value, "divide")) return note(Adjustment::Kind::kDivide, 0);
    const int side = value.arguments.size() == 2 && value.arguments[0]->number ? 1 : 0;
    if (Computes(value, "add")) return note(Adjustment::Kind::kAdd, side);
    if (Computes(value, "multiply")) return note(Adjustment::Kind::kMultiply, side);
    if (Computes(value, "maximum")) return note(Adjustment::Kind::kAtLeast, side);
    return nullptr;
  }

  bool MatchTerm(const Expression& value, const Expression& numerator) {
    const auto is_numerator = [&](const Expression* each) {
      return form_.subtracts || form_.exponential ? each == &numerator : MatchInput(*each);
    };
    if (is_numerator(&value)) return true;
    form_.term = Computes(value, "abs") ? Term::kMagnitude : Term::kSquare;
    return (Computes(value, "abs") || Computes(value, "square") || Computes(value, "multiply")) &&
           std::ranges::all_of(value.arguments, is_numerator);
  }

  const LinePass& op_;
  const ArraySpec& result_;
  // The shapes of a total for each line, and of one line.
  Shape totals_;
  Shape line_;
  Normalization form_;
};

}  // namespace

std::optional<Normalization> Normalization::Of(const LinePass& op) {
  const auto first = std::ranges::find_if(
      op.steps, [](const LinePass::Step& step) { return std::holds_alternative<Reduce>(step.op); });
  if (first == op.steps.end() || op.outputs.size() != 1) return std::nullopt;
  const ArraySpec& result = op.specs.at(op.outputs[0]);
  const auto is_complex = [](const auto& named) { return IsComplex(named.second.dtype); };
  if ((result.dtype != DType::kFloat32 && result.dtype != DType::kFloat64) || result.count() == 0 ||
      result.shape != op.specs.at(first->operands[0]).shape ||
      std::ranges::any_of(op.specs, is_complex))
    return std::nullopt;
  const std::optional<int> axis = std::get<Reduce>(first->op).axis;
  const int begin = axis ? (*axis + result.rank()) % result.rank() : 0;
  return Matcher(op, result, begin, axis ? begin + 1 : result.rank())
      .Match(Expressions(op).Of(op.outputs[0]));
}

}  // namespace gpulane
