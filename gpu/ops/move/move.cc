#include "gpu/ops/move/move.h"

#include <algorithm>

#include "base/status_macros.h"
#include "gpu/ops/move/rearranger.h"

namespace gpulane {
namespace {

// No flow has more rows.
constexpr int64_t kFarthestRow = int64_t{1} << 60;

absl::StatusOr<Rearranger> Follow(const Move& op, const Operand& input) {
  Rearranger rearranger(input);
  for (const moves::Any& move : op.moves) RETURN_IF_ERROR(rearranger.Apply(move));
  return rearranger;
}

bool OnlyReshapes(const moves::Any& move) {
  return std::holds_alternative<moves::Reshape>(move) || std::holds_alternative<moves::Merge>(move);
}

absl::StatusOr<FlowRule> FlowOfSlice(const moves::Slice& slice, const ArraySpec& input) {
  ASSIGN_OR_RETURN(std::vector<moves::Slice::Item> items, Spelled(slice, input));
  auto* const rows = std::get_if<moves::Slice::Span>(items.data());
  if (rows == nullptr) return InvalidArgument("it has to leave the first axis first");
  if (rows->step < 0)
    return InvalidArgument("it runs backwards along the first axis, so it needs all rows at once");
  const auto tamed = [](int64_t number) { return std::clamp(number, -kFarthestRow, kFarthestRow); };
  FlowBySlice rule{tamed(rows->start.value_or(0)), tamed(rows->stop.value_or(kFarthestRow)),
                   tamed(rows->step)};
  *rows = {.step = rule.step};
  rule.from_first = [items] { return Op(Move{{moves::Slice{items}}}); };
  return rule;
}

}  // namespace

absl::StatusOr<Signature> Move::Describe(Operands operands) const {
  ASSIGN_OR_RETURN(const Rearranger moved, Follow(*this, operands[0]));
  const ArraySpec result = moved.spec();
  return Signature{.operand_types = {result.dtype},
                   .results = {{"result", result}},
                   .cut = moved.Map().size == 0 ? Cut::Elementwise(result.count()) : Cut()};
}

std::optional<Op> Move::FollowedBy(const Op& next) const {
  const Move* const later = next.As<Move>();
  if (later == nullptr) return std::nullopt;
  Move both = *this;
  both.moves.insert(both.moves.end(), later->moves.begin(), later->moves.end());
  // The last view takes one too.
  int stages = 1;
  for (const moves::Any& move : both.moves) stages += Rearranger::StagesOf(move);
  if (stages > IndexMap::kMaxStages) return std::nullopt;
  return both;
}

AxisMap Move::MapAxes(Operands operands, int) const {
  const absl::StatusOr<Rearranger> moved = Follow(*this, operands[0]);
  return moved.ok() ? moved->Axes() : AxisMap();
}

absl::StatusOr<FlowRule> Move::Flow(Operands operands) const {
  ASSIGN_OR_RETURN(const Rearranger moved, Follow(*this, operands[0]));
  if (moved.keeps_rows()) return FlowByRow();
  if (const auto* slice = std::get_if<moves::Slice>(moves.data());
      slice != nullptr && moves.size() == 1)
    return FlowOfSlice(*slice, operands[0].spec);
  if (std::holds_alternative<moves::Merge>(moves.back()))
    return InvalidArgument("it takes the rows together with some other axes; reduce those first");
  return InvalidArgument("it has to leave the first axis as it is");
}

absl::StatusOr<Method> Move::MethodFor(const Operand& input) const {
  ASSIGN_OR_RETURN(const Rearranger moved, Follow(*this, input));
  // What a slice leaves in place at a length's bound, it may move at the true length.
  const bool in_place =
      input.bounded ? std::ranges::all_of(moves, OnlyReshapes) : moved.Map().size == 0;
  // It reads no more than it writes.
  const auto written = static_cast<double>(moved.spec().bytes());
  const double all = std::max(written + static_cast<double>(input.spec.bytes()), 1.0);
  return Method{.algorithm = in_place ? "view" : "strided",
                .cost = Cost::Passes(2 * written / all),
                .mappable = in_place,
                .in_place = in_place};
}

absl::StatusOr<IndexMap> Move::MapFor(const Operand& input) const {
  ASSIGN_OR_RETURN(const Rearranger moved, Follow(*this, input));
  return moved.Map();
}

Move SliceAlong(int axis, const moves::Slice::Span& span) {
  moves::Slice slice{std::vector<moves::Slice::Item>(axis)};
  slice.items.emplace_back(span);
  return {{slice}};
}

MergedAxes MergeAxes(int rank, std::vector<int> axes) {
  std::ranges::sort(axes);
  moves::Transpose together;
  for (int axis = 0; axis < rank; ++axis) {
    const bool merged = std::ranges::binary_search(axes, axis);
    // They gather at the last of them, so that the fastest axis stays the fastest.
    if (axis == axes.back()) together.axes.insert(together.axes.end(), axes.begin(), axes.end());
    if (!merged) together.axes.push_back(axis);
  }
  const int count = static_cast<int>(axes.size());
  const int first = axes.back() + 1 - count;
  return {{{together, moves::Merge{first, count}}}, first};
}

Move RestoreAxes(int rank, const std::vector<int>& axes, int leading) {
  moves::Slice restore;
  for (int axis = -leading; axis < rank; ++axis) {
    std::ranges::count(axes, axis) > 0 ? restore.items.emplace_back(moves::Slice::NewAxis())
                                       : restore.items.emplace_back(moves::Slice::Span());
  }
  return {{restore}};
}

}  // namespace gpulane
