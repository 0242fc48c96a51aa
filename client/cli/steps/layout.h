// Follows the input's axes through the steps, so that each step gets the defaults of sound, an
// image or a table only while they still make sense, and each result is written as what it is.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "client/cli/args/arguments.h"

namespace gpulane::cli {

struct Layout {
  int rank = 0;
  // Its first axes are still the input's time, or its rows and columns.
  bool medium = false;
  // The input's column names still fit it.
  bool columns = false;
  // Nothing in it has been moved, so the input's alpha channel still fits it.
  bool in_place = false;
  // Its first axis still runs over the input's pages, before any rows and columns.
  bool pages = false;
};

class LayoutTracker {
 public:
  explicit LayoutTracker(const Dataset& input);

  void AddInput(const std::string& name, Layout layout) { named_[name] = layout; }
  bool Knows(const std::string& name) const { return named_.contains(name); }

  // Of the value with this name, or with none of the latest result. A name that is unknown, which
  // the daemon will refuse, has no layout to speak of.
  Layout Of(const std::string& name) const;

  void Follow(const v1::Step& step);

  const std::vector<Layout>& latest() const { return latest_; }

 private:
  Layout Of(const v1::Array& operand) const;
  std::vector<Layout> ResultsOf(const v1::Step& step) const;
  Layout Reduced(Layout layout, const v1::Reduce& how) const;

  bool IsChannel(const Layout& layout, int axis) const {
    return axis >= medium_axes_ + (layout.pages ? 1 : 0);
  }

  // How many of the input's axes are its medium.
  const int medium_axes_;
  std::map<std::string, Layout> named_;
  std::vector<Layout> latest_;
};

// For each of a request's outputs, and perhaps for more that its last step could have.
std::vector<Layout> LayoutsOfOutputs(const Dataset& input, const Request& request);

}  // namespace gpulane::cli
