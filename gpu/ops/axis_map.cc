#include "gpu/ops/axis_map.h"

namespace gpulane {

AxisMap AxisMap::Like(int operand, int rank) {
  AxisMap map{.values = {operand}};
  for (int axis = 0; axis < rank; ++axis) map.links.push_back({axis, operand, axis});
  return map;
}

AxisMap AxisMap::Reordering(int operand, int rank, std::optional<int> axis) {
  AxisMap map = Like(operand, rank);
  for (Link& link : map.links) link.reordered = !axis || link.axis == (*axis + rank) % rank;
  return map;
}

AxisMap AxisMap::Flattening(int rank, bool reordered) {
  AxisMap map{.values = {0}};
  if (rank == 1) map.links.push_back({0, 0, 0, reordered});
  return map;
}

}  // namespace gpulane
