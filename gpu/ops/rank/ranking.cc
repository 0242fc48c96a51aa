#include "gpu/ops/rank/ranking.h"

#include <algorithm>
#include <numeric>

#include "base/status_macros.h"
#include "gpu/ops/window/arguments.h"

namespace gpulane {
namespace {

using Kind = RankFilter::Kind;

constexpr int64_t kMaxWindow = 1 << 24;
constexpr int64_t kMaxFootprint = 1 << 20;

absl::StatusOr<std::vector<int>> AxesOf(const RankFilter& op, const ArraySpec& input) {
  const auto count = static_cast<int>(op.sizes.size());
  if (count == 0) return InvalidArgument("sizes is required: the window's length along each axis");
  if (count > input.rank()) {
    return InvalidArgument("the window is ", count, "-D but the input ", input.ToString(), " has ",
                           input.rank(), " axes");
  }
  if (!op.axes.empty() || count == 1) return input.Axes(op.axes);
  std::vector<int> last(count);
  std::iota(last.begin(), last.end(), input.rank() - count);
  return last;
}

// Gives the elements of the box too, or more than kMaxWindow.
absl::StatusOr<std::vector<SlidingAxis>> SlidingAxesOf(const RankFilter& op, const ArraySpec& input,
                                                       int64_t& box) {
  ASSIGN_OR_RETURN(const std::vector<int> axes, AxesOf(op, input));
  ASSIGN_OR_RETURN(const auto sizes, OneForEachAxis("sizes", op.sizes, axes.size()));
  ASSIGN_OR_RETURN(const auto origins, OneForEachAxis("origins", op.origins, axes.size()));
  std::vector<SlidingAxis> sliding;
  box = 1;
  for (size_t i = axes.size(); i-- > 0;) {
    const int64_t size = sizes[i];
    if (size < 1 || size > kMaxWindow)
      return InvalidArgument("a size is ", size, " but must be from 1 to 2^24");
    ASSIGN_OR_RETURN(const int64_t first, ShiftedWindow(-(size / 2), origins[i], size));
    if (size > 1 || (i == 0 && sliding.empty()))
      sliding.push_back({axes[i], size, first, input.shape[axes[i]], box});
    box = std::min(box * size, kMaxWindow + 1);
  }
  std::ranges::sort(sliding, {}, &SlidingAxis::axis);
  if (op.excerpt) {
    sliding.front().origin = op.excerpt->origin;
    sliding.front().outputs = op.excerpt->outputs;
  }
  return sliding;
}

absl::StatusOr<int64_t> CountOf(std::span<const uint8_t> footprint, int64_t box) {
  if (footprint.empty()) return box;
  if (box > kMaxFootprint) return InvalidArgument("a footprint may have up to 2^20 elements");
  if (std::ssize(footprint) != box) {
    return InvalidArgument("footprint has ", footprint.size(), " elements but its sizes make ",
                           box);
  }
  const int64_t count = box - std::ranges::count(footprint, 0);
  if (count == 0) return InvalidArgument("footprint is false throughout, so the window is empty");
  return count;
}

absl::StatusOr<int64_t> RankOf(const RankFilter& op, int64_t count) {
  if (op.kind == Kind::kMin) return 0;
  if (op.kind == Kind::kMax) return count - 1;
  if (count > kMaxWindow)
    return InvalidArgument("only a minimum or a maximum may have a window past 2^24 elements");
  if (op.kind == Kind::kMedian) return count / 2;
  if (op.rank >= -count && op.rank < count) return op.rank < 0 ? op.rank + count : op.rank;
  return InvalidArgument("rank is ", op.rank, " but the window has ", count, " elements");
}

}  // namespace

absl::StatusOr<Ranking> Ranking::Of(const RankFilter& op, const ArraySpec& input) {
  Ranking ranking{.input = input, .boundary = op.boundary};
  int64_t box = 0;
  ASSIGN_OR_RETURN(ranking.sliding, SlidingAxesOf(op, input, box));
  ASSIGN_OR_RETURN(ranking.constant, BitsOfConstant(op.constant, op.boundary, input.dtype));
  ASSIGN_OR_RETURN(ranking.count, CountOf(op.footprint, box));
  if (ranking.count < box) ranking.footprint = op.footprint;
  ASSIGN_OR_RETURN(ranking.rank, RankOf(op, ranking.count));
  KeyCodec::Order order = KeyCodec::Order::kAscending;
  if (ranking.rank == 0) {
    ranking.rank = ranking.count - 1;
    order = op.kind == Kind::kMin || op.kind == Kind::kMax ? KeyCodec::Order::kDescendingNanLast
                                                           : KeyCodec::Order::kDescendingNanFirst;
  }
  ranking.codec = KeyCodec::For(input.dtype, order);
  return ranking;
}

ArraySpec Ranking::result() const {
  ArraySpec spec = input;
  for (const SlidingAxis& along : sliding) spec.shape[along.axis] = along.outputs;
  return spec;
}

std::vector<WindowRun> Ranking::Runs(const Tiling& tiling, int axis) const {
  struct Line {
    int place;
    int64_t mask;
  };
  std::vector<Line> lines = {{}};
  for (int a = 0; a < tiling.window().rank; ++a) {
    const WindowAxis& across = tiling.window().axes[a];
    const size_t before = lines.size();
    for (int tap = 1; a != axis && tap < across.taps; ++tap) {
      for (size_t i = 0; i < before; ++i)
        lines.push_back(
            {lines[i].place + tap * tiling.step(a), lines[i].mask + tap * across.mask_stride});
    }
  }
  const WindowAxis& along = tiling.window().axes[axis];
  const auto taps = static_cast<int>(along.taps);
  std::vector<WindowRun> runs;
  for (const Line& line : lines) {
    for (int begin = 0, end = box() ? taps : 0; end <= taps; ++end) {
      if (end < taps && footprint[line.mask + end * along.mask_stride] != 0) continue;
      if (end > begin) runs.push_back({line.place + begin * tiling.step(axis), end - begin});
      begin = end + 1;
    }
  }
  return runs;
}

std::vector<Ranking> Ranking::AxisByAxis() const {
  std::vector<Ranking> passes;
  for (SlidingAxis along : sliding) {
    Ranking pass = passes.empty() ? *this : passes.back();
    if (!passes.empty()) pass.input = passes.back().result();
    // Twice the input's length past an end, no boundary has anything new.
    const int64_t length = input.shape[along.axis];
    const int64_t end = std::min(along.origin + along.taps, 3 * length + 1);
    along.origin = std::max(along.origin, -along.outputs - 2 * length);
    along.taps = end - along.origin;
    pass.sliding = {along};
    pass.count = along.taps;
    pass.rank = along.taps - 1;
    passes.push_back(pass);
  }
  return passes;
}

}  // namespace gpulane
