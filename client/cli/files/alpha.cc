#include "client/cli/files/alpha.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/status_macros.h"
#include "client/formats/elements.h"

namespace gpulane::cli {

using client::Array;

absl::StatusOr<std::optional<Array>> DetachAlpha(client::Dataset& dataset) {
  if (!dataset.image || !dataset.image->alpha) return std::nullopt;
  const int last = dataset.array.rank() - 1;
  std::vector<int64_t> colors(dataset.array.shape()[last] - 1);
  std::iota(colors.begin(), colors.end(), 0);
  ASSIGN_OR_RETURN(Array alpha, client::Take(dataset.array, last, {{std::ssize(colors)}}));
  ASSIGN_OR_RETURN(dataset.array, client::Take(dataset.array, last, colors));
  return alpha;
}

absl::StatusOr<Array> AttachAlpha(const Array& color, Array alpha) {
  for (int axis = 0; axis + 1 < color.rank(); ++axis) {
    const int64_t before = alpha.shape()[axis];
    std::vector<int64_t> sources(color.shape()[axis]);
    std::iota(sources.begin(), sources.end(), (before - std::ssize(sources)) / 2);
    for (int64_t& source : sources) source = std::clamp<int64_t>(source, 0, before - 1);
    ASSIGN_OR_RETURN(alpha, client::Take(alpha, axis, sources));
  }
  ASSIGN_OR_RETURN(alpha, client::ConvertTo(alpha, color.dtype()));
  return client::JoinChannels(color, alpha);
}

}  // namespace gpulane::cli
