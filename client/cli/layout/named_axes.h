// The names of an image's axes, which --axis takes in place of numbers.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "client/cli/args/arguments.h"
#include "client/cli/layout/layout.h"

namespace gpulane::cli {

// Stands for an axis that has no name, and for one in which several of a stack's are merged.
inline constexpr char kUnnamedAxis = '?';
inline constexpr char kMergedAxis = '*';

// A letter for each axis of `input`.
std::string AxisNamesOf(const Dataset& input);

// Gives each axis of a hyperstack its own place in the array. Leaves anything else as it is.
void UnfoldPages(Dataset& dataset);

// Does so if one of `steps` names an axis of the stack.
void UnfoldPagesFor(std::span<const StepArguments> steps, Dataset& input);

// Turns the names that `step` has into the axes of `message`, which reads an array of the layout
// `read`. Warns of a number that stands for merged axes.
absl::Status ResolveAxes(const StepArguments& step, const Dataset& input, const Layout& read,
                         v1::Step& message, const Warn& warn);

// Makes `image`, which was the input's, tell what the axes of `result` are.
void FollowAxes(const Array& input, const Layout& layout, const Array& result, ImageInfo& image);

}  // namespace gpulane::cli
