// What is left of the input's axes after some steps. By this, each step gets the defaults of sound,
// an image or a table only while they still make sense, and each result is written as what it is.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "client/cli/args/arguments.h"
#include "client/cli/layout/sampling.h"

namespace gpulane::cli {

// What a request calls IN.
inline constexpr std::string_view kInputName = "input";
// The start of its name where its one channel has been repeated, to meet a mask's several.
inline constexpr std::string_view kWidenedName = "widened ";

struct Layout {
  int rank = 0;
  // Its first axes are still the input's time, or its rows and columns.
  bool medium = false;
  // The input's column names still fit it.
  bool columns = false;
  // Nothing in it has been moved, so the input's alpha channel still fits it.
  bool in_place = false;
  // How many of its first axes still run over the input's pages, before any rows and columns.
  int pages = 0;
  // A letter for each axis, as AxisNamesOf() gives the input's. It may be empty if none has one.
  std::string axes;
  // Those of the letters along which elements were sorted, picked, reversed or resampled.
  std::string reordered;
  // Empty if only a daemon of 0.1 could be asked. A pipe has no length above 0.
  Shape shape;
  Sampling sampling;
};

// Of a request's arrays.
struct Layouts {
  // A name that is unknown, which the daemon will refuse, has no layout to speak of.
  Layout Of(const std::string& name) const;

  // Its inputs, and the results that steps have named.
  std::map<std::string, Layout> named;
  // Its outputs, and perhaps more that its last step could have.
  std::vector<Layout> outputs;
};

// How many of the input's axes, after any pages, are its time, or its rows and columns.
inline int MediumAxesOf(const Dataset& input) { return input.image ? 2 : 1; }

// Before any step, when the only output is IN.
Layouts LayoutsOfInputs(const Dataset& input, const Request& request);

// After all steps, from the daemon's description of `request`.
Layouts LayoutsFrom(const v1::Description& description, const Dataset& input,
                    const Request& request);

}  // namespace gpulane::cli
