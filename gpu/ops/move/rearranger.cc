#include "gpu/ops/move/rearranger.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "gpu/ops/window/arguments.h"

namespace gpulane {
namespace {

using Span = moves::Slice::Span;

std::string Listed(const auto& numbers) {
  return absl::StrCat("[", absl::StrJoin(numbers, ", "), "]");
}

struct Positions {
  int64_t first;
  int64_t count;
  int64_t step;
};

// As Python's slice.indices().
Positions PositionsOf(const Span& span, int64_t length) {
  // No axis is longer, and nothing below can then overflow.
  const int64_t step = std::clamp(span.step, -kMaxArrayBytes, kMaxArrayBytes);
  const Range ends = step > 0 ? Range{0, length} : Range{-1, length - 1};
  const auto locate = [&](std::optional<int64_t> given, bool at_begin) {
    if (!given) return at_begin ? ends.begin : ends.end;
    return std::clamp(*given < 0 ? *given + length : *given, ends.begin, ends.end);
  };
  const int64_t first = locate(span.start, step > 0);
  const int64_t distance = (locate(span.stop, step < 0) - first) * (step > 0 ? 1 : -1);
  const int64_t count = distance > 0 ? CeilDiv(distance, std::abs(step)) : 0;
  return {count > 0 ? first : 0, count, count > 1 ? step : 1};
}

// For whichever length up to `bound` gives the most. The count turns only where an end of the span
// meets one of the axis.
Positions MostPositionsOf(const Span& span, int64_t bound) {
  Positions most = PositionsOf(span, bound);
  for (const std::optional<int64_t>& end : {span.start, span.stop}) {
    for (const int past : {0, 1}) {
      const int64_t length = std::abs(std::clamp(end.value_or(0), -bound, bound)) + past;
      most =
          std::ranges::max(most, PositionsOf(span, std::min(length, bound)), {}, &Positions::count);
    }
  }
  return most;
}

}  // namespace

absl::StatusOr<std::vector<moves::Slice::Item>> Spelled(const moves::Slice& slice,
                                                        const ArraySpec& input) {
  std::vector<moves::Slice::Item> items = slice.items;
  const auto is_ellipsis = [](const auto& item) {
    return std::holds_alternative<moves::Slice::Ellipsis>(item);
  };
  const int64_t indexed = std::ranges::count_if(items, [](const auto& item) {
    return std::holds_alternative<Span>(item) || std::holds_alternative<int64_t>(item);
  });
  if (std::ranges::count_if(items, is_ellipsis) > 1)
    return InvalidArgument("a slice can have only one ellipsis");
  if (indexed > input.rank())
    return InvalidArgument("the slice is of ", indexed, " axes but the input is ",
                           input.ToString());
  auto rest = std::ranges::find_if(items, is_ellipsis);
  if (rest != items.end()) rest = items.erase(rest);
  for (int64_t axis = indexed; axis < input.rank(); ++axis) rest = items.emplace(rest, Span());
  return items;
}

Rearranger::Rearranger(const Operand& input)
    : dtype_(input.spec.dtype),
      bounded_(input.bounded),
      view_(StridedView::Dense(input.spec.shape)),
      viewed_(input.spec.count()) {
  for (int axis = 0; axis < input.spec.rank(); ++axis) links_.push_back({{axis, 0, axis}});
}

int Rearranger::StagesOf(const moves::Any& move) {
  const bool strides = std::holds_alternative<moves::Slice>(move) ||
                       std::holds_alternative<moves::Transpose>(move) ||
                       std::holds_alternative<moves::Broadcast>(move);
  // It may have to flatten the view first.
  return std::holds_alternative<moves::Roll>(move) ? 2 : strides ? 0 : 1;
}

absl::Status Rearranger::Apply(const moves::Any& move) {
  RETURN_IF_ERROR(std::visit([&](const auto& each) { return Do(each); }, move));
  return Within("result", spec().Validate());
}

IndexMap Rearranger::Map() const {
  IndexMap map = ended_;
  if (!ViewIsWhole()) map.stages[map.size++] = view_.ToMap();
  return map;
}

AxisMap Rearranger::Axes() const {
  AxisMap map{.values = {0}};
  for (int axis = 0; axis < std::ssize(links_); ++axis) {
    if (const Link& link = links_[axis]) map.links.emplace_back(*link).axis = axis;
  }
  return map;
}

absl::Status Rearranger::Do(const moves::Reshape& reshape) {
  const ArraySpec input = spec();
  ArraySpec result{dtype_, {reshape.shape.begin(), reshape.shape.end()}};
  const auto open = std::ranges::find(result.shape, -1);
  if (std::ranges::count(result.shape, -1) > 1)
    return InvalidArgument("shape is ", Listed(reshape.shape), " but may have only one -1");
  if (open != result.shape.end()) *open = 1;
  RETURN_IF_ERROR(result.Validate());
  const int64_t known = result.count();
  if (open != result.shape.end() && known > 0) *open = input.count() / known;
  const bool fits = bounded_ ? result.count() <= input.count() : result.count() == input.count();
  if (!fits || (open != result.shape.end() && known == 0))
    return InvalidArgument(input.ToString(), " cannot take the shape ", Listed(reshape.shape));

  keeps_rows_ &= input.rank() > 0 && result.rank() > 0 && open == result.shape.begin() &&
                 known == input.Extent(1, input.rank());
  // The axes at either end that keep their lengths are still themselves.
  std::vector<Link> links(result.rank());
  const int shared = std::min(input.rank(), result.rank());
  int kept = 0;
  for (; kept < shared && input.shape[kept] == result.shape[kept]; ++kept)
    links[kept] = links_[kept];
  for (int back = 1; back <= shared - kept && input.shape.end()[-back] == result.shape.end()[-back];
       ++back)
    links.end()[-back] = links_.end()[-back];
  links_ = std::move(links);
  EndStage(result.shape);
  return absl::OkStatus();
}

absl::Status Rearranger::Do(const moves::Merge& merge) {
  const ArraySpec input = spec();
  const int end = merge.first + merge.count;
  Shape shape = input.shape;
  shape.insert(shape.erase(shape.begin() + merge.first, shape.begin() + end),
               input.Extent(merge.first, end));
  links_.insert(links_.erase(links_.begin() + merge.first, links_.begin() + end), Link());
  keeps_rows_ &= merge.first > 0;
  EndStage(shape);
  return absl::OkStatus();
}

absl::Status Rearranger::Do(const moves::Slice& slice) {
  ASSIGN_OR_RETURN(const auto items, Spelled(slice, spec()));
  const Span* const rows = items.empty() ? nullptr : std::get_if<Span>(items.data());
  keeps_rows_ &= rows != nullptr && rows->start.value_or(0) == 0 && !rows->stop && rows->step == 1;

  StridedView view{.offset = view_.offset};
  std::vector<Link> links;
  int from = 0;
  for (const moves::Slice::Item& item : items) {
    if (std::holds_alternative<moves::Slice::NewAxis>(item)) {
      view.axes.emplace_back();
      links.emplace_back();
      continue;
    }
    const int64_t length = view_.axes[from].length;
    const int64_t stride = view_.axes[from].stride;
    if (const auto* index = std::get_if<int64_t>(&item)) {
      if (*index < -length || *index >= length) {
        return absl::OutOfRangeError(
            absl::StrCat("index ", *index, " is outside axis ", from, " of ", spec().ToString()));
      }
      view.offset += (*index < 0 ? *index + length : *index) * stride;
    } else {
      const Span& span = std::get<Span>(item);
      if (span.step == 0) return InvalidArgument("the step of a slice cannot be 0");
      const Positions taken = bounded_ ? MostPositionsOf(span, length) : PositionsOf(span, length);
      view.offset += taken.first * stride;
      view.axes.push_back({taken.count, taken.step * stride});
      if (span != Span() && (bounded_ || taken.count != length || taken.step != 1))
        MarkReordered(from);
      links.push_back(links_[from]);
    }
    ++from;
  }
  view_ = std::move(view);
  links_ = std::move(links);
  return absl::OkStatus();
}

absl::Status Rearranger::Do(const moves::Transpose& transpose) {
  const ArraySpec input = spec();
  ASSIGN_OR_RETURN(std::vector<int> order, input.Axes(transpose.axes));
  if (transpose.axes.empty()) std::ranges::reverse(order);
  if (std::ssize(order) != input.rank()) {
    return InvalidArgument("axes is ", Listed(transpose.axes), " but has to name each axis of ",
                           input.ToString());
  }
  keeps_rows_ &= !order.empty() && order[0] == 0;
  const auto permute = [&](auto& list) {
    const auto before = list;
    std::ranges::transform(order, list.begin(), [&](int axis) { return before[axis]; });
  };
  permute(view_.axes);
  permute(links_);
  return absl::OkStatus();
}

absl::Status Rearranger::Do(const moves::Broadcast& broadcast) {
  const ArraySpec input = spec();
  const ArraySpec result{dtype_, {broadcast.shape.begin(), broadcast.shape.end()}};
  RETURN_IF_ERROR(result.Validate());
  const int added = result.rank() - input.rank();
  bool fits = added >= 0;
  for (int axis = 0; fits && axis < input.rank(); ++axis) {
    if (input.shape[axis] == result.shape[added + axis]) continue;
    fits = bounded_ || input.shape[axis] == 1;
    links_[axis].reset();
  }
  if (!fits)
    return InvalidArgument(input.ToString(), " cannot be broadcast to ", Listed(result.shape));
  keeps_rows_ = false;
  links_.insert(links_.begin(), added, Link());
  view_ = view_.BroadcastTo(result.shape);
  return absl::OkStatus();
}

absl::Status Rearranger::Do(const moves::Pad& pad) {
  const ArraySpec input = spec();
  ASSIGN_OR_RETURN(const std::vector<int> axes, input.Axes(pad.axes));
  if (pad.widths.size() != 1 && pad.widths.size() != axes.size()) {
    return InvalidArgument("widths has ", pad.widths.size(), " entries but needs one, or one for ",
                           "each of the ", axes.size(), " axes");
  }
  ASSIGN_OR_RETURN(const uint64_t fill, BitsOfConstant(pad.constant, pad.boundary, dtype_));
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto [before, after] = pad.widths[i % pad.widths.size()];
    for (const int64_t width : {before, after}) {
      if (width < 0 || width > kMaxArrayBytes)
        return InvalidArgument("a width is ", width, " but must be from 0 to 2^48");
    }
    if (before + after == 0) continue;
    StridedView::Axis& axis = view_.axes[axes[i]];
    if (axis.length == 0 && pad.boundary != Boundary::kZero)
      return InvalidArgument("axis ", axes[i], " of ", input.ToString(), " has nothing to extend");
    axis = {before + axis.length + after, axis.stride, axis.length, -before};
    keeps_rows_ &= axes[i] != 0;
    MarkReordered(axes[i]);
  }
  RETURN_IF_ERROR(Within("result", spec().Validate()));
  EndStage(view_.shape(), pad.boundary, fill);
  return absl::OkStatus();
}

absl::Status Rearranger::Do(const moves::Roll& roll) {
  const ArraySpec input = spec();
  const size_t count = std::max<size_t>(roll.axes.size(), 1);
  if (roll.shifts.size() != 1 && roll.shifts.size() != count) {
    return InvalidArgument("shifts has ", roll.shifts.size(),
                           " entries but needs one, or one for each entry of axes");
  }
  if (roll.axes.empty()) {
    for (int axis = 0; axis < input.rank(); ++axis) MarkReordered(axis);
    EndStage({input.count()});
  }
  for (size_t i = 0; i < count; ++i) {
    int along = 0;
    if (!roll.axes.empty()) {
      ASSIGN_OR_RETURN(along, input.Axis(roll.axes[i], "an entry of axes"));
      MarkReordered(along);
    }
    keeps_rows_ &= along != 0;
    StridedView::Axis& axis = view_.axes[along];
    if (axis.length == 0) continue;
    axis.extent = axis.length;
    axis.start = (axis.start - roll.shifts[i % roll.shifts.size()] % axis.length) % axis.length;
  }
  EndStage(input.shape, Boundary::kWrap);
  return absl::OkStatus();
}

absl::Status Rearranger::Do(const moves::Repeat& repeat) {
  const ArraySpec input = spec();
  if (repeat.count < 0) return InvalidArgument("count is ", repeat.count, " but must be 0 or more");
  ArraySpec result{dtype_, repeat.axis ? input.shape : Shape{input.count()}};
  int along = 0;
  if (repeat.axis) {
    ASSIGN_OR_RETURN(along, input.Axis(*repeat.axis));
  }
  if (repeat.count > kMaxArrayBytes / std::max<int64_t>(input.count(), 1) ||
      __builtin_mul_overflow(result.shape[along], repeat.count, &result.shape[along]))
    return InvalidArgument("count is ", repeat.count, ", but an array has at most 2^48 bytes");
  RETURN_IF_ERROR(Within("result", result.Validate()));

  view_.axes.insert(repeat.axis ? view_.axes.begin() + along + 1 : view_.axes.end(),
                    {result.count() > 0 ? repeat.count : 0, 0});
  if (!repeat.axis && input.rank() != 1) links_ = {Link()};
  keeps_rows_ &= along != 0;
  MarkReordered(along);
  EndStage(result.shape);
  return absl::OkStatus();
}

void Rearranger::EndStage(const Shape& shape, Boundary boundary, uint64_t fill) {
  if (!ViewIsWhole()) {
    StridedMap& stage = ended_.stages[ended_.size++] = view_.ToMap();
    stage.boundary = boundary;
    stage.fill = fill;
  }
  view_ = StridedView::Dense(shape);
  viewed_ = spec().count();
}

bool Rearranger::ViewIsWhole() const { return spec().count() == viewed_ && view_.InOrder(); }

void Rearranger::MarkReordered(int axis) {
  if (Link& link = links_[axis]) link->reordered = true;
}

}  // namespace gpulane
