// A scan in parts, for any layout and both devices: fold each part of each line, scan those totals
// in the same way, then sweep each part from the total before it. The order depends on the shape
// alone, so results repeat to the bit, and no running sum is long enough to drift.
#pragma once

#include "base/status_macros.h"
#include "gpu/array/divisor.h"
#include "gpu/ops/scan/scanner.h"

namespace gpulane {

inline constexpr int kScanPartLength = 64;

// They are numbered as [outer, parts, inner].
struct ScanParts {
  struct Part {
    int64_t first;
    int length;
  };

  explicit ScanParts(AxisLayout layout)
      : length(layout.length),
        in_line(std::max<int64_t>(CeilDiv(length, kScanPartLength), 1)),
        inner(std::max<int64_t>(layout.inner, 1)) {}

  GPULANE_HOST_DEVICE Part operator[](int64_t index) const {
    const int64_t column = inner.Split(index);
    const int64_t position = in_line.Split(index) * kScanPartLength;
    return {(index * length + position) * inner.value() + column,
            static_cast<int>(std::min(int64_t{kScanPartLength}, length - position))};
  }

  int64_t length;
  Divisor in_line;
  Divisor inner;
};

template <typename Scanner>
struct FoldPart {
  Scanner scanner;
  ScanParts parts;
  Scanner::State* totals;

  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    const ScanParts::Part part = parts[index];
    const int64_t step = parts.inner.value();
    auto state = scanner.monoid.Identity();
    const auto* from = scanner.input + part.first;
    for (int i = 0; i < part.length; ++i) {
      state = scanner.monoid.Combine(state, scanner.Lift(from[i * step]));
    }
    totals[index] = state;
  }
};

template <typename Scanner>
struct SweepPart {
  Scanner scanner;
  ScanParts parts;
  // Null if each line is one part.
  const Scanner::State* starts;

  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    // The output may be the input, so loads are in flight together only if they come first.
    constexpr int kBatch = 4;
    const ScanParts::Part part = parts[index];
    const int64_t step = parts.inner.value();
    auto state = starts != nullptr ? starts[index] : scanner.monoid.Identity();
    for (int done = 0; done < part.length; done += kBatch) {
      const int64_t first = part.first + done * step;
      typename Scanner::Input values[kBatch] = {};
      GPULANE_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        if (done + i < part.length) values[i] = scanner.input[first + i * step];
      }
      GPULANE_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        if (done + i < part.length) {
          scanner.output[first + i * step] = scanner.Advance(state, values[i]);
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
  const ScanParts parts(layout);
  const int64_t count = above.lines() * above.length;
  State* totals = nullptr;
  if (above.length > 1) {
    totals = scratch.Take<State>(count);
    RETURN_IF_ERROR(for_each(count, FoldPart<Scanner>{scanner, parts, totals}));
    const gpulane::Scanner<State, void, typename Scanner::Monoid, State> of_totals{
        scanner.monoid, totals, totals, /*exclusive=*/true};
    RETURN_IF_ERROR(ScanInParts(of_totals, above, scratch, for_each));
  }
  return for_each(count, SweepPart<Scanner>{scanner, parts, totals});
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
