#include "client/cli/layout/inferred_layouts.h"

#include <algorithm>

namespace gpulane::cli {
namespace {

Layout Flat() { return {1}; }

Layout Broadcast(const Layout& a, const Layout& b) {
  if (a.rank != b.rank) return a.rank > b.rank ? a : b;
  return {a.rank,
          a.medium || b.medium,
          a.columns || b.columns,
          a.in_place || b.in_place,
          std::max(a.pages, b.pages),
          a.axes.empty() ? b.axes : a.axes,
          a.reordered + b.reordered};
}

Layout Moved(Layout layout, int axis) {
  if (axis < 0) axis += layout.rank;
  if (axis > 0) layout.columns = false;
  if (axis >= 0 && axis < std::ssize(layout.axes)) layout.reordered += layout.axes[axis];
  layout.in_place = false;
  return layout;
}

std::string Without(std::string axes, int axis) {
  if (axis >= 0 && axis < std::ssize(axes)) axes.erase(axis, 1);
  return axes;
}

class LayoutTracker {
 public:
  LayoutTracker(const Dataset& input, const Request& request)
      : medium_axes_(MediumAxesOf(input)), layouts_(LayoutsOfInputs(input, request)) {}

  void Follow(const v1::Step& step);

  // Its outputs are the latest step's results.
  const Layouts& layouts() const { return layouts_; }

 private:
  Layout Of(const std::string& name) const {
    return name.empty() ? layouts_.outputs[0] : layouts_.Of(name);
  }
  Layout Of(const v1::Array& operand) const;
  std::vector<Layout> ResultsOf(const v1::Step& step) const;
  Layout Reduced(const Layout& layout, const v1::Reduce& how) const;

  bool IsChannel(const Layout& layout, int axis) const {
    return axis >= medium_axes_ + layout.pages;
  }

  const int medium_axes_;
  Layouts layouts_;
};

Layout LayoutTracker::Of(const v1::Array& operand) const {
  if (!operand.ref().empty()) return Of(operand.ref());
  return {
      std::max(operand.shape_size(), operand.values_size() + operand.integers_size() > 1 ? 1 : 0)};
}

void LayoutTracker::Follow(const v1::Step& step) {
  layouts_.outputs = ResultsOf(step);
  for (int i = 0; i < std::min<int64_t>(step.outputs_size(), std::ssize(layouts_.outputs)); ++i)
    layouts_.named[step.outputs(i)] = layouts_.outputs[i];
}

std::vector<Layout> LayoutTracker::ResultsOf(const v1::Step& step) const {
  Layout layout = Of(step.input());
  switch (step.operation_case()) {
    case v1::Step::kTransform:
      for (const v1::Array& operand : step.transform().operands())
        layout = Broadcast(layout, Of(operand));
      return {layout};
    case v1::Step::kSort: {
      const v1::Sort& how = step.sort();
      const int axis = how.has_axis() ? how.axis() : -1;
      std::vector<Layout> results;
      if (!how.omit_sorted()) results.push_back(Moved(layout, axis));
      if (how.indices()) {
        results.push_back(Moved(layout, axis));
        results.back().columns = false;
      }
      if (how.has_payload() || results.empty()) results.push_back(Moved(Of(how.payload()), axis));
      return results;
    }
    case v1::Step::kReduce: return {Reduced(layout, step.reduce())};
    case v1::Step::kScan: return {step.scan().has_axis() || layout.rank == 1 ? layout : Flat()};
    case v1::Step::kReverse:
      if (step.reverse().has_axis()) return {Moved(layout, step.reverse().axis())};
      for (int axis = 0; axis < layout.rank; ++axis) layout = Moved(layout, axis);
      return {layout};
    case v1::Step::kGather: {
      const v1::Gather& how = step.gather();
      const int rank = Of(how.indices()).rank;
      if (!how.has_axis()) return {rank == 1 && layout.rank == 1 ? Moved(layout, 0) : Layout{rank}};
      const int axis = how.axis() < 0 ? how.axis() + layout.rank : how.axis();
      layout = Moved(layout, axis);
      layout.rank += rank - 1;
      if (rank == 0) layout.axes = Without(layout.axes, axis);
      if (rank == 1 || IsChannel(layout, axis)) return {layout};
      if (axis < 0 || axis >= layout.pages || rank > 0) return {{.rank = layout.rank}};
      layout.columns = false;
      --layout.pages;
      return {layout};
    }
    case v1::Step::kFilter:
    case v1::Step::kUnique: return {Flat(), Flat()};
    case v1::Step::kPartition: return {Flat(), {}};
    case v1::Step::kGenerate:
      return {step.generate().shape().empty() ? layout : Layout{step.generate().shape_size()}};
    // A daemon of 0.1 refuses these.
    case v1::Step::kReshape:
    case v1::Step::kSlice:
    case v1::Step::kTranspose:
    case v1::Step::kBroadcast:
    case v1::Step::kPad:
    case v1::Step::kRoll:
    case v1::Step::kRepeat:
    case v1::Step::kConcatenate:
    case v1::Step::kScatter:
    case v1::Step::kQuantile:
    case v1::Step::kHistogram:
    case v1::Step::kReduceByKey:
    case v1::Step::kRankFilter:
    case v1::Step::kResample:
    case v1::Step::kIir:
    case v1::Step::kFft:
    case v1::Step::kStft:
    case v1::Step::kWelch:
    case v1::Step::kSearch: return {Layout()};
    case v1::Step::kIncrement:
    case v1::Step::kConvolve:
    case v1::Step::kCopy:
    case v1::Step::OPERATION_NOT_SET: break;
  }
  return {layout};
}

Layout LayoutTracker::Reduced(const Layout& layout, const v1::Reduce& how) const {
  const int axis = how.axis() < 0 ? how.axis() + layout.rank : how.axis();
  const int rank = how.keep_dims() ? layout.rank : how.has_axis() ? layout.rank - 1 : 0;
  const bool over_channels = how.has_axis() && IsChannel(layout, axis);
  const bool over_pages = how.has_axis() && axis >= 0 && axis < layout.pages;
  return {.rank = rank,
          .medium = layout.medium && (over_channels || over_pages),
          .in_place = layout.in_place && over_channels,
          .pages = how.keep_dims()  ? layout.pages
                   : how.has_axis() ? layout.pages - (over_pages ? 1 : 0)
                                    : 0,
          .axes = how.keep_dims()  ? layout.axes
                  : how.has_axis() ? Without(layout.axes, axis)
                                   : "",
          .reordered = layout.reordered};
}

}  // namespace

Layouts InferLayouts(const Dataset& input, const Request& request) {
  LayoutTracker tracker(input, request);
  for (const v1::Step& step : request.steps) tracker.Follow(step);
  Layouts layouts = tracker.layouts();
  if (!request.outputs.empty()) layouts.outputs.clear();
  for (const std::string& name : request.outputs) layouts.outputs.push_back(layouts.Of(name));
  return layouts;
}

}  // namespace gpulane::cli
