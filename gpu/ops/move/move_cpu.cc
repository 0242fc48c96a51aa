#include <algorithm>
#include <array>

#include "base/status_macros.h"
#include "gpu/device/cpu/context.h"
#include "gpu/ops/move/move.h"

namespace gpulane {
namespace {

// Finding a row of fewer elements costs more than moving it.
constexpr int kShortRow = 32;

// Each of these moves some elements from `at` on, up to `end`, and tells how many.

template <typename Bits>
int64_t MoveStretch(const IndexMap& map, const Bits* input, Bits* result, int64_t at, int64_t end) {
  const Stretch stretch = map.From(at);
  const int64_t run = std::min(end - at, stretch.length);
  if (stretch.source == kOutside) {
    std::fill_n(result + at, run, static_cast<Bits>(stretch.fill));
  } else if (stretch.step == 1 && run >= kShortRow) {
    std::copy_n(input + stretch.source, run, result + at);
  } else {
    for (int64_t i = 0; i < run; ++i) result[at + i] = input[stretch.source + i * stretch.step];
  }
  return run;
}

// Only the first row is found, since the others follow it at equal distances.
template <typename Bits>
int64_t MoveShortRows(const StridedMap& map, const Bits* input, Bits* result, int64_t at,
                      int64_t end) {
  const StridedMap::Axis& down = map.axes[1];
  const int64_t length = map.axes[0].length.value();
  int64_t index = at;
  if (map.axes[0].length.Split(index) != 0) return 0;
  const int64_t row = down.length.Split(index);
  int64_t rows = std::min(down.length.value() - row, map.axes[0].length.Quotient(end - at));
  if (down.extended) {
    const int64_t position = down.start + row;
    const int64_t source = Extend(position, down.extent, map.boundary);
    const bool ascends =
        source != kOutside && (source == position || map.boundary == Boundary::kWrap);
    rows = ascends ? std::min(rows, down.extent - source) : 0;
  }
  if (rows < 2) return 0;

  const Stretch first = map.From(at);
  if (first.source != kOutside && first.length >= length && first.step == 1 &&
      down.stride == length) {
    std::copy_n(input + first.source, rows * length, result + at);
    return rows * length;
  }

  std::array<int64_t, kShortRow> sources;
  for (int64_t i = 0; i < length;) {
    const Stretch stretch = map.From(at + i);
    for (int64_t k = 0; k < stretch.length; ++k) sources[i++] = stretch.source + k * stretch.step;
  }
  const auto fill = static_cast<Bits>(map.fill);
  Bits* to = result + at;
  for (int64_t done = 0, stride = down.stride; done < rows; ++done) {
    for (int64_t i = 0; i < length; ++i)
      *to++ = sources[i] == kOutside ? fill : input[sources[i] + done * stride];
  }
  return rows * length;
}

template <typename Bits>
void MoveRange(const IndexMap& map, const Bits* input, Bits* result, int64_t at, int64_t end) {
  if (map.size == 0) return void(std::copy(input + at, input + end, result + at));
  const StridedMap& only = map.stages[0];
  const bool short_rows = map.size == 1 && only.rank > 1 && only.axes[0].length.value() < kShortRow;
  while (at < end) {
    const int64_t moved = short_rows ? MoveShortRows(only, input, result, at, end) : 0;
    at += moved > 0 ? moved : MoveStretch(map, input, result, at, end);
  }
}

}  // namespace

absl::StatusOr<Method> Move::Choose(const CpuContext&, Operands operands) const {
  return MethodFor(operands[0]);
}

absl::Status Move::Run(const CpuContext& cpu, const KernelArgs& args) const {
  const View& input = args.operands[0];
  const View& result = args.results[0];
  if (input.data == result.data) return absl::OkStatus();
  ASSIGN_OR_RETURN(const IndexMap map, MapFor(input));
  DispatchBits(input.spec.dtype, [&]<typename Bits>() {
    cpu.ForEach(map.size == 0 ? args.part.rows : Range{0, result.spec.count()},
                [&](int64_t begin, int64_t end) {
                  MoveRange(map, input.as<const Bits>(), result.as<Bits>(), begin, end);
                });
  });
  return absl::OkStatus();
}

}  // namespace gpulane
