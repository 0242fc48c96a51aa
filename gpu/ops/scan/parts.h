// A scan in parts, for any layout and both devices: fold each part of each line, scan those totals
// in the same way, then sweep each part from the total before it. The order depends on the shape
// alone, so results repeat to the bit, and no running sum is long enough to drift.
#pragma once

#include "base/status_macros.h"
#include "gpu/ops/scan/scanner.h"

namespace gpulane {

inline constexpr int kScanPartLength = 64;

// Part `index` of [outer, parts, inner].
struct ScanPart {
  int64_t first;
  int length;

  GPULANE_HOST_DEVICE ScanPart(AxisLayout layout, int64_t index) {
    const int64_t parts = CeilDiv(layout.length, kScanPartLength);
    const int64_t row = index / layout.inner;
    const int64_t position = row % parts * kScanPartLength;
    first = (row / parts * layout.length + position - row) * layout.inner + index;
    length = static_cast<int>(std::min(int64_t{kScanPartLength}, layout.length - position));
  }
};

template <typename Scanner>
struct FoldPart {
  Scanner scanner;
  AxisLayout layout;
  Scanner::State* totals;

  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    const ScanPart part(layout, index);
    auto state = scanner.monoid.Identity();
    const auto* from = scanner.input + part.first;
    for (int i = 0; i < part.length; ++i) {
      state = scanner.monoid.Combine(state, scanner.Lift(from[i * layout.inner]));
    }
    totals[index] = state;
  }
};

template <typename Scanner>
struct SweepPart {
  Scanner scanner;
  AxisLayout layout;
  // Null if each line is one part.
  const Scanner::State* starts;

  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    // The output may be the input, so loads are in flight together only if they come first.
    constexpr int kBatch = 4;
    const ScanPart part(layout, index);
    auto state = starts != nullptr ? starts[index] : scanner.monoid.Identity();
    for (int done = 0; done < part.length; done += kBatch) {
      const int64_t first = part.first + done * layout.inner;
      typename Scanner::Input values[kBatch] = {};
      GPULANE_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        if (done + i < part.length) values[i] = scanner.input[first + i * layout.inner];
      }
      GPULANE_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        if (done + i < part.length) {
          scanner.output[first + i * layout.inner] = scanner.Advance(state, values[i]);
        }
      }
    }
  }
};

// for_each(count, function) calls function(i) for each i below count, and gives a Status.
template <typename Scanner, typename ForEach>
absl::Status ScanInParts(const Scanner& scanner, AxisLayout layout, ScratchCursor& scratch,
                         const ForEach& for_each) {
  using State = Scanner::State;
  const AxisLayout above{layout.outer, CeilDiv(layout.length, kScanPartLength), layout.inner};
  const int64_t parts = above.lines() * above.length;
  State* totals = nullptr;
  if (above.length > 1) {
    totals = scratch.Take<State>(parts);
    RETURN_IF_ERROR(for_each(parts, FoldPart<Scanner>{scanner, layout, totals}));
    const gpulane::Scanner<State, void, typename Scanner::Monoid, State> of_totals{
        scanner.monoid, totals, totals, /*exclusive=*/true};
    RETURN_IF_ERROR(ScanInParts(of_totals, above, scratch, for_each));
  }
  return for_each(parts, SweepPart<Scanner>{scanner, layout, totals});
}

// The scratch memory of that.
inline int64_t BytesForParts(const Scan& op, const ArraySpec& input) {
  ScratchCursor scratch;
  DispatchScanner(op, input.dtype, nullptr, nullptr, [&]<typename Scanner>(const Scanner&) {
    const AxisLayout layout = LayoutAround(input, op.axis);
    for (int64_t length = layout.length; length > kScanPartLength;) {
      length = CeilDiv(length, kScanPartLength);
      scratch.Take<typename Scanner::State>(layout.lines() * length);
    }
  });
  return scratch.used();
}

}  // namespace gpulane
