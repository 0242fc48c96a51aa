#pragma once

#include <optional>
#include <vector>

namespace gpulane {

// Where the axes and the values of one result come from. A client follows its file's axes through a
// chain by this, and so knows which is still the time of a sound.
struct AxisMap {
  // The result's `axis` runs along one of an operand's. An axis with no link is new.
  struct Link {
    int axis;
    int operand;
    int operand_axis;
    // Elements were sorted, picked or reversed along it.
    bool reordered = false;
    // It was reduced, and kept with a length of 1.
    bool reduced = false;
  };

  // The result has the `rank` axes of an operand, and stands for its values.
  static AxisMap Like(int operand, int rank);

  // The same, with the elements in another order along `axis`, or with none along every axis.
  static AxisMap Reordering(int operand, int rank, std::optional<int> axis);

  // The result has all elements of operand 0 along one axis, which is new unless that had only one.
  static AxisMap Flattening(int rank, bool reordered);

  std::vector<Link> links;
  // The operands whose values go into its elements. None for positions and counts.
  std::vector<int> values;
};

}  // namespace gpulane
