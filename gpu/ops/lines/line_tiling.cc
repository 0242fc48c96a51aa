#include "gpu/ops/lines/line_tiling.h"

#include <algorithm>

#include "gpu/array/host_device.h"

namespace gpulane {
namespace {

constexpr int kUsualThreads = 256;
// The elements that neighbouring threads read in one run: the fewest that are worth reading, those
// that fill a sector of memory, and a warp's.
constexpr int kLeastRun = 3;
constexpr int kSectorRun = 8;
constexpr int kWarpRun = 32;

}  // namespace

std::optional<LineTiling> LineTiling::Of(AxisLayout layout, int items, bool parts_serve) {
  if (layout.lines() == 0 || 2 * layout.length < items) return std::nullopt;
  const int64_t needed = CeilDiv(layout.length, items);
  if (needed * layout.inner < kLeastRun) return std::nullopt;
  const bool whole =
      needed * std::min<int64_t>(layout.inner, kSectorRun) <= kMaxThreads / (parts_serve ? 2 : 1);
  const int64_t widest =
      whole ? std::clamp<int64_t>(kUsualThreads / needed, kSectorRun, kUsualThreads) : kWarpRun;

  LineTiling tiling{.layout = layout, .bands = CeilDiv(layout.inner, widest)};
  tiling.columns = static_cast<int>(CeilDiv(layout.inner, tiling.bands));
  tiling.lanes = whole ? static_cast<int>(needed) : kUsualThreads / tiling.columns;
  // A line that has a block to itself may as well have whole warps, which reduce it more quickly.
  if (layout.inner == 1 && 2 * tiling.lanes > kUsualThreads)
    tiling.lanes = static_cast<int>(RoundUp(tiling.lanes, kWarpRun));
  tiling.slabs = std::max(1, kUsualThreads / (tiling.lanes * tiling.columns));
  tiling.run = layout.inner == 1 && layout.length % kPacket == 0 ? kPacket : 1;
  tiling.parts = CeilDiv(needed, tiling.lanes);
  return tiling;
}

int64_t LineTiling::blocks() const { return CeilDiv(layout.outer, slabs) * parts * bands; }

}  // namespace gpulane
