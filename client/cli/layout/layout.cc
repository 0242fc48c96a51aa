#include "client/cli/layout/layout.h"

#include <algorithm>
#include <ranges>

#include "client/cli/layout/named_axes.h"

namespace gpulane::cli {
namespace {

bool IsInput(std::string_view name) { return name == kInputName || name.starts_with(kWidenedName); }

int PageAxesOf(const Dataset& input) { return input.image ? input.image->page_axes : 0; }

Layout LayoutOf(const v1::ArrayDescription& array, const Dataset& input, const Sampling& sampling) {
  const auto& axes = array.axes();
  const auto comes_from = [&](int position, int input_axis) {
    return position < axes.size() && IsInput(axes[position].input()) &&
           axes[position].axis() == input_axis;
  };
  // Whether `count` axes from `position` on are the input's from `input_axis` on, and not reduced.
  const auto keeps = [&](int position, int input_axis, int count) {
    return std::ranges::all_of(std::views::iota(0, count), [&](int i) {
      return comes_from(position + i, input_axis + i) && !axes[position + i].reduced();
    });
  };
  const auto ordered_from = [&](int position) {
    return std::ranges::none_of(axes | std::views::drop(position), &v1::AxisOrigin::reordered);
  };

  const int page_axes = PageAxesOf(input);
  const std::string input_names = AxisNamesOf(input);
  std::string names;
  std::string reordered = sampling.resampled;
  int pages = 0;
  for (const v1::AxisOrigin& axis : axes) {
    const bool own =
        IsInput(axis.input()) && axis.axis() >= 0 && axis.axis() < std::ssize(input_names);
    if (own && axis.axis() < page_axes && pages == std::ssize(names)) ++pages;
    names += own ? input_names[axis.axis()] : kUnnamedAxis;
    if (axis.reordered()) reordered += names.back();
  }
  const bool values = IsInput(array.values_from());
  const int rank = axes.size();
  return {.rank = rank,
          .medium = keeps(pages, page_axes, MediumAxesOf(input)),
          .columns = values && rank == input.array.rank() && keeps(0, 0, rank) && ordered_from(1),
          .in_place = values && keeps(0, 0, page_axes + MediumAxesOf(input)) && ordered_from(0) &&
                      sampling.resampled.empty(),
          .pages = pages,
          .axes = names,
          .reordered = reordered,
          .shape = Shape(array.shape().begin(), array.shape().end()),
          .sampling = sampling};
}

}  // namespace

Layout Layouts::Of(const std::string& name) const {
  const auto found = named.find(name);
  return found != named.end() ? found->second : Layout();
}

Layouts LayoutsOfInputs(const Dataset& input, const Request& request) {
  Layouts layouts{
      .outputs = {{input.array.rank(), true, true, true, PageAxesOf(input), AxisNamesOf(input)}}};
  layouts.outputs[0].shape = input.array.shape();
  for (const auto& [name, array, handle] : request.inputs)
    layouts.named[name] = {.rank = array.rank(), .medium = IsInput(name), .shape = array.shape()};
  layouts.named[std::string(kInputName)] = layouts.outputs[0];
  return layouts;
}

Layouts LayoutsFrom(const v1::Description& description, const Dataset& input,
                    const Request& request) {
  Layouts layouts = LayoutsOfInputs(input, request);
  Layout latest = layouts.outputs[0];
  for (int i = 0; i < std::min<int64_t>(description.steps_size(), std::ssize(request.steps)); ++i) {
    const v1::Step& step = request.steps[i];
    const Sampling sampling =
        SamplingAfter(step, step.input().empty() ? latest : layouts.Of(step.input()), layouts);
    const auto& results = description.steps(i).results();
    if (!results.empty()) latest = LayoutOf(results[0], input, sampling);
    for (const v1::ArrayDescription& result : results | std::views::take(step.outputs_size()))
      layouts.named[result.name()] = LayoutOf(result, input, sampling);
  }
  layouts.outputs.clear();
  for (const v1::ArrayDescription& output : description.outputs()) {
    const Layout source = request.outputs.empty() ? latest : layouts.Of(output.name());
    layouts.outputs.push_back(LayoutOf(output, input, source.sampling));
  }
  return layouts;
}

}  // namespace gpulane::cli
