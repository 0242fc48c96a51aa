#include "gpu/ops/lines/line_program.h"

#include <algorithm>
#include <map>

#include "gpu/ops/transform/program.h"

namespace gpulane {
namespace {

using Argument = Elementwise::Argument;
using Kind = Reduce::Kind;

// The float type in which a pass does this reduction, if it does.
std::optional<DType> TypeOfReduction(const Reduce& op, DType input) {
  if (op.skip_nan || IsComplex(input)) return std::nullopt;
  const bool averages = op.kind == Kind::kMean || op.kind == Kind::kVar || op.kind == Kind::kStd;
  if (!IsInexact(input)) return averages ? std::optional(DType::kFloat64) : std::nullopt;
  const bool offered =
      averages || op.kind == Kind::kSum || op.kind == Kind::kMin || op.kind == Kind::kMax;
  return offered ? std::optional(WidenedType(input)) : std::nullopt;
}

class Translator {
 public:
  // `first` is the first of its steps that reduces.
  Translator(const LinePass& op, const LinePass::Step& first)
      : op_(op), array_(op.specs.at(first.operands[0])), axis_(std::get<Reduce>(first.op).axis) {
    for (int i = 0; i < std::ssize(op.inputs); ++i)
      arguments_[op.inputs[i]] = {Argument::Kind::kOperand, i};
  }

  std::optional<LineProgram> Translate() && {
    for (const LinePass::Step& step : op_.steps) {
      if (!std::visit([&](const auto& each) { return Add(each, step); }, step.op))
        return std::nullopt;
    }
    // Reductions alone are quicker by their own kernels.
    if (!transforms_elements_ || std::ssize(reductions_) > LineProgram::kMaxReductions)
      return std::nullopt;
    // A pass is priced by its inputs, and broadcasting could make its work far more than those.
    const auto is_whole = [&](ValueId id) { return op_.specs.at(id).count() == array_.count(); };
    if (std::ranges::none_of(op_.inputs, is_whole)) return std::nullopt;
    const std::optional<Program> program = Compile(pass_);
    if (!program || program->complex || program->weight == Weight::kHeavy) return std::nullopt;
    const bool parts_serve = PartsServe();
    const std::optional<LineTiling> tiling = LineTiling::Of(
        layout(), LineTiling::kBytesPerThread / (program->wide ? 8 : 4), parts_serve);
    if (!tiling || (tiling->parts > 1 && !parts_serve)) return std::nullopt;
    if (tiling->parts > 1) EndAtTheReduction();
    return LineProgram{std::move(pass_), std::move(reductions_), array_.shape,
                       *tiling,          program->wide,          program->temporaries};
  }

 private:
  AxisLayout layout() const { return LayoutAround(array_, axis_); }
  bool IsMade(ValueId id) const { return arguments_.at(id).kind == Argument::Kind::kNode; }

  bool Add(const Elementwise& op, const LinePass::Step& step) {
    const ArraySpec& result = op_.specs.at(step.results[0]);
    const bool of_elements = result.shape == array_.shape;
    if (!(of_elements ? ReadsAlongLines(step) : ReadsOnlyTotals(step))) return false;
    transforms_elements_ |= of_elements;
    std::vector<Argument> of_nodes;
    auto next_result = step.results.begin();
    for (Elementwise::Node node : op.nodes) {
      const std::optional<ValueId> id =
          node.stored ? std::optional(*next_result++) : std::optional<ValueId>();
      const bool is_output = id && std::ranges::count(op_.outputs, *id) > 0;
      if (of_elements && node.function == "cast" && !is_output &&
          node.arguments[0].kind == Argument::Kind::kOperand) {
        of_nodes.push_back(Elements(step.operands[node.arguments[0].index], node.result));
      } else {
        for (Argument& argument : node.arguments) {
          if (argument.kind == Argument::Kind::kNode) {
            argument = of_nodes[argument.index];
          } else if (argument.kind == Argument::Kind::kOperand) {
            const ValueId read = step.operands[argument.index];
            argument = Elements(read, op_.specs.at(read).dtype);
          }
        }
        node.total = !of_elements;
        of_nodes.push_back(Append(std::move(node)));
      }
      if (id) Name(*id, of_nodes.back());
    }
    return true;
  }

  bool Add(const Reduce& op, const LinePass::Step& step) {
    const ArraySpec& input = op_.specs.at(step.operands[0]);
    const std::optional<DType> dtype = TypeOfReduction(op, input.dtype);
    if (!dtype || input.shape != array_.shape) return false;
    const AxisLayout own = LayoutAround(input, op.axis);
    if (own.length != layout().length || own.inner != layout().inner) return false;
    Argument total = Append({.function = "cast",
                             .type = *dtype,
                             .result = *dtype,
                             .arguments = {Elements(step.operands[0], *dtype)},
                             .total = true,
                             .reduction = static_cast<uint8_t>(reductions_.size())});
    reductions_.push_back(op);
    if (const DType result = op_.specs.at(step.results[0]).dtype; result != *dtype)
      total = Append({"cast", *dtype, result, {total}, false, /*total=*/true});
    Name(step.results[0], total);
    return true;
  }

  // A value in a type. An input that several steps read is loaded and cast only once.
  Argument Elements(ValueId id, DType dtype) {
    const ArraySpec& spec = op_.specs.at(id);
    const auto reads = [&](const LinePass::Step& step) {
      return std::ranges::count(step.operands, id) > 0;
    };
    const bool reread = !IsMade(id) && spec.count() == array_.count() &&
                        std::ranges::count_if(op_.steps, reads) > 1;
    if (spec.dtype == dtype && !reread) return arguments_.at(id);
    const auto [cast, is_new] = casts_.try_emplace({id, dtype});
    if (is_new) cast->second = Append({"cast", spec.dtype, dtype, {arguments_.at(id)}});
    return cast->second;
  }

  // Whether broadcasting gives each line its own totals, which it does not if they have lost their
  // axis, and whether a line meets the other operands' elements evenly spaced.
  bool ReadsAlongLines(const LinePass::Step& step) const {
    Shape totals(array_.rank(), 1);
    if (axis_) {
      totals = array_.shape;
      totals[(*axis_ + array_.rank()) % array_.rank()] = 1;
    }
    return std::ranges::all_of(step.operands, [&](ValueId id) {
      ArraySpec own = op_.specs.at(id);
      if (!IsMade(id)) return axis_ || own.count() == 1 || own.count() == array_.count();
      own.shape.insert(own.shape.begin(), totals.size() - own.shape.size(), 1);
      return own.shape == array_.shape || own.shape == totals;
    });
  }

  bool ReadsOnlyTotals(const LinePass::Step& step) const {
    const int64_t lines = layout().lines();
    return op_.specs.at(step.results[0]).count() == lines &&
           std::ranges::any_of(step.operands, [&](ValueId id) { return IsMade(id); }) &&
           std::ranges::all_of(step.operands, [&](ValueId id) {
             return op_.specs.at(id).count() == (IsMade(id) ? lines : 1);
           });
  }

  // Whether the totals of a line's parts are all that has to be combined afterwards.
  bool PartsServe() const {
    const Kind kind = reductions_[0].kind;
    const LinePass::Step& last = op_.steps.back();
    return reductions_.size() == 1 && kind != Kind::kVar && kind != Kind::kStd &&
           std::holds_alternative<Reduce>(last.op) && op_.outputs.back() == last.results[0];
  }

  void EndAtTheReduction() {
    if (!pass_.nodes.back().reduction) pass_.nodes.pop_back();
    pass_.nodes.back().stored = false;
  }

  Argument Append(Elementwise::Node node) {
    node.stored = false;
    pass_.nodes.push_back(std::move(node));
    return {Argument::Kind::kNode, static_cast<int>(pass_.nodes.size()) - 1};
  }

  void Name(ValueId id, Argument argument) {
    arguments_[id] = argument;
    if (std::ranges::count(op_.outputs, id) > 0) pass_.nodes[argument.index].stored = true;
  }

  const LinePass& op_;
  const ArraySpec& array_;
  const std::optional<int> axis_;
  std::map<ValueId, Argument> arguments_;
  std::map<std::pair<ValueId, DType>, Argument> casts_;
  Elementwise pass_;
  std::vector<Reduce> reductions_;
  bool transforms_elements_ = false;
};

}  // namespace

std::optional<LineProgram> LineProgram::Of(const LinePass& op) {
  const auto first = std::ranges::find_if(
      op.steps, [](const LinePass::Step& step) { return std::holds_alternative<Reduce>(step.op); });
  if (first == op.steps.end() || op.outputs.empty()) return std::nullopt;
  return Translator(op, *first).Translate();
}

}  // namespace gpulane
