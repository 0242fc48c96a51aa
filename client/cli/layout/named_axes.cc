#include "client/cli/layout/named_axes.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"

namespace gpulane::cli {
namespace {

bool HasMergedPages(const Dataset& dataset) {
  return dataset.image && dataset.image->page_axes == 1 && dataset.image->stack.size() > 1;
}

std::string NamesOf(const std::vector<StackAxis>& stack) {
  std::string names;
  for (const StackAxis& axis : stack) names += axis.name;
  return names;
}

// As in "z, y, x", of those that have names.
std::string Listed(std::string names) {
  std::erase_if(names, [](char name) { return !absl::ascii_isalpha(name); });
  return absl::StrJoin(names, ", ", [](std::string* list, char name) { *list += name; });
}

// Calls visit() on the operation of `message`, if it takes one axis.
template <typename Visitor>
void WithOneAxis(v1::Step& message, Visitor visit) {
  if (message.has_sort()) visit(*message.mutable_sort());
  if (message.has_scan()) visit(*message.mutable_scan());
  if (message.has_gather()) visit(*message.mutable_gather());
  if (message.has_reverse()) visit(*message.mutable_reverse());
  if (message.has_repeat()) visit(*message.mutable_repeat());
  if (message.has_concatenate()) visit(*message.mutable_concatenate());
  if (message.has_scatter()) visit(*message.mutable_scatter());
  if (message.has_resample()) visit(*message.mutable_resample());
  if (message.has_iir()) visit(*message.mutable_iir());
  if (message.has_stft()) visit(*message.mutable_stft()->mutable_segments());
  if (message.has_welch()) visit(*message.mutable_welch()->mutable_segments());
}

// The same, if it takes several.
template <typename Visitor>
void WithAxes(v1::Step& message, Visitor visit) {
  if (message.has_convolve()) visit(*message.mutable_convolve());
  if (message.has_reduce()) visit(*message.mutable_reduce());
  if (message.has_quantile()) visit(*message.mutable_quantile());
  if (message.has_pad()) visit(*message.mutable_pad());
  if (message.has_roll()) visit(*message.mutable_roll());
  if (message.has_rank_filter()) visit(*message.mutable_rank_filter());
  if (message.has_fft()) visit(*message.mutable_fft());
}

absl::Status CheckNumbers(const Dataset& input, const Layout& read, v1::Step& message,
                          const Warn& warn) {
  std::vector<int> axes;
  WithAxes(message, [&](const auto& how) { axes.assign(how.axes().begin(), how.axes().end()); });
  WithOneAxis(message, [&](const auto& how) {
    if (how.has_axis()) axes.push_back(how.axis());
  });
  for (const int axis : axes) {
    // Without the name in another step, this number would have meant another axis.
    if (read.pages > 1 && axis >= 0) {
      return InvalidArgument("another step names an axis of the stack, so name this one too: ",
                             Listed(read.axes));
    }
    const int position = axis < 0 ? axis + read.rank : axis;
    if (!input.image || position < 0 || position >= std::ssize(read.axes) ||
        read.axes[position] != kMergedAxis) {
      continue;
    }
    const std::vector<StackAxis>& stack = input.image->stack;
    const std::string merged = absl::StrJoin(stack, " by ", [](std::string* text, StackAxis each) {
      absl::StrAppend(text, each.length);
      if (each.name != kUnnamedAxis) absl::StrAppend(text, " ", std::string(1, each.name));
    });
    const std::string names = Listed(NamesOf(stack));
    warn(absl::StrCat("--axis ", axis, " runs over all pages, which merges ", merged,
                      names.empty() ? "" : "; to keep them apart, give --axis one of ", names));
  }
  return absl::OkStatus();
}

}  // namespace

std::string AxisNamesOf(const Dataset& input) {
  std::string names;
  if (input.image) {
    const std::string stack = NamesOf(input.image->stack);
    names = HasMergedPages(input) ? std::string(1, kMergedAxis) : stack;
    names.resize(input.image->page_axes, kUnnamedAxis);
    // Where pages are channels, those of a pixel are its samples.
    names += absl::StrContains(stack, 'c') ? "yxs" : "yxc";
  }
  names.resize(input.array.rank(), kUnnamedAxis);
  return names;
}

void UnfoldPages(Dataset& dataset) {
  if (!dataset.image || !HasMergedPages(dataset)) return;
  Shape shape;
  for (const StackAxis& axis : dataset.image->stack) shape.push_back(axis.length);
  dataset.image->page_axes = static_cast<int>(shape.size());
  shape.insert(shape.end(), dataset.array.shape().begin() + 1, dataset.array.shape().end());
  dataset.array = dataset.array.Reshaped(shape);
}

void UnfoldPagesFor(std::span<const StepArguments> steps, Dataset& input) {
  const std::string folded = AxisNamesOf(input);
  const auto names_pages = [&](const StepArguments& step) {
    return step.axis_names.find_first_not_of(folded) != std::string::npos;
  };
  if (std::ranges::any_of(steps, names_pages)) UnfoldPages(input);
}

absl::Status ResolveAxes(const StepArguments& step, const Dataset& input, const Layout& read,
                         v1::Step& message, const Warn& warn) {
  RETURN_IF_ERROR(CheckNumbers(input, read, message, warn));
  for (const char name : step.axis_names) {
    const size_t position = read.axes.find(name);
    if (position == std::string::npos) {
      const std::string names = Listed(read.axes);
      return InvalidArgument(
          "--axis is ", std::string(1, name), ", but ",
          names.empty() ? "these axes have no names" : "the axes with names here are " + names,
          "; a number from 0 picks any axis");
    }
    const int axis = static_cast<int>(position);
    WithAxes(message, [&](auto& how) { how.add_axes(axis); });
    WithOneAxis(message, [&](auto& how) { how.set_axis(axis); });
  }
  return absl::OkStatus();
}

void FollowAxes(const Array& input, const Layout& layout, const Array& result, ImageInfo& image) {
  const auto moved = [&](char name) { return absl::StrContains(layout.reordered, name); };
  const Shape& before = input.shape();
  const Shape& after = result.shape();
  if (layout.medium) {
    const auto grid = before.begin() + image.page_axes;
    const bool resized = !std::equal(grid, grid + 2, after.begin() + layout.pages);
    const bool reordered = moved('y') || moved('x');
    if (resized || reordered)
      image.grid = resized && reordered ? ImageInfo::Grid::kGone : ImageInfo::Grid::kMoved;
  } else {
    image.grid = ImageInfo::Grid::kGone;
  }
  if (image.resolution && layout.sampling.resampled.find_first_of("yx") != std::string::npos) {
    image.resolution.reset();
    image.unkept.emplace_back("resolution");
  }

  image.page_axes = layout.pages;
  if (layout.axes.starts_with(kMergedAxis) && !moved(kMergedAxis) && after[0] == before[0]) return;
  image.stack.clear();
  for (int axis = 0; axis < layout.pages; ++axis) {
    const char name = layout.axes[axis];
    if (after[axis] > 1)
      image.stack.push_back({name == kMergedAxis ? kUnnamedAxis : name, after[axis], moved(name)});
  }
}

}  // namespace gpulane::cli
