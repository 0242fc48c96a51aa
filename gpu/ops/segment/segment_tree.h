// Reduces runs of any lengths with even work and in a fixed order, on both devices.
//
// First each aligned block of kFanIn rows is folded, then each kFanIn of those, and so on, with no
// regard to the runs. A run is then a few whole blocks of each level. Nothing is ever subtracted,
// so a NaN or a huge value stays in its own run.
#pragma once

#include <limits>
#include <utility>

#include "base/status_macros.h"
#include "gpu/ops/reduce/reducers.h"
#include "gpu/ops/segment/segment.h"

namespace gpulane {

struct Segments {
  static constexpr int kFanIn = 32;

  // The run that has this row, or the last.
  GPULANE_HOST_DEVICE int64_t Of(int64_t row) const {
    int64_t first = 0;
    for (int64_t last = count - 1; first < last;) {
      const int64_t middle = (first + last) / 2;
      ends[middle] > row ? last = middle : first = middle + 1;
    }
    return first;
  }

  const int64_t* ends;
  int64_t count;
  int64_t rows;
  // The elements of a row.
  int64_t width;
};

// Folds kFanIn rows of `load` into one State.
template <typename Monoid, typename Load>
struct FoldBlock {
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t first = index / segments.width * Segments::kFanIn;
    const int64_t column = index % segments.width;
    const int64_t begin = index / segments.width * block_rows;
    const int64_t run = segments.Of(begin);
    // A block that lies in two runs is never used.
    if (segments.ends[run] < begin + block_rows) return;
    const int64_t output = run * segments.width + column;
    auto state = Monoid::Identity();
    for (int64_t row = first; row < first + Segments::kFanIn; ++row)
      state = Monoid::Combine(state, load(row * segments.width + column, row, output));
    states[index] = state;
  }

  Segments segments;
  Load load;
  // Of the input, under one State of this level.
  int64_t block_rows;
  Monoid::State* states;
};

template <typename Monoid, typename Load, typename Finish>
struct FoldSegment {
  using State = Monoid::State;

  GPULANE_HOST_DEVICE void operator()(int64_t output) const {
    const int64_t run = output / segments.width;
    Range rows{run > 0 ? segments.ends[run - 1] : 0, segments.ends[run]};
    State state = Monoid::Identity();
    FoldEnds(load, output, rows, state);
    const State* level = states;
    for (int64_t blocks = segments.rows / Segments::kFanIn; rows.size() > 0;
         level += blocks * segments.width, blocks /= Segments::kFanIn)
      FoldEnds(LoadState<State>{level}, output, rows, state);
    finish(state, output);
  }

  // Takes those of `rows` that fill no block, and leaves the blocks that the others are.
  template <typename From>
  GPULANE_HOST_DEVICE void FoldEnds(const From& from, int64_t output, Range& rows,
                                    State& state) const {
    const int64_t column = output % segments.width;
    while (rows.size() > 0 && (rows.begin | rows.end) % Segments::kFanIn != 0) {
      const int64_t row = rows.begin % Segments::kFanIn != 0 ? rows.begin++ : --rows.end;
      state = Monoid::Combine(state, from(row * segments.width + column, row, output));
    }
    rows = {rows.begin / Segments::kFanIn, rows.end / Segments::kFanIn};
  }

  Segments segments;
  Load load;
  Finish finish;
  // All levels, one after another.
  const State* states;
};

// The element that won, with its own bits. Where all were skipped, NaN.
template <typename T>
struct FinishRow {
  GPULANE_HOST_DEVICE void operator()(Least::State state, int64_t output) const {
    results[output] = state.position == Least::kNowhere
                          ? Convert<T>(std::numeric_limits<double>::quiet_NaN())
                          : Convert<T>(input[state.position * width + output % width]);
  }

  const T* input;
  int64_t width;
  T* results;
};

// As FoldSum(), for any of the kinds that groups of rows of `width` elements have.
template <typename T, typename Fold>
absl::Status FoldGroups(const Reduce& op, const T* data, int64_t width, void* means, void* results,
                        Fold fold) {
  if (const bool largest = op.kind == Reduce::Kind::kMax;
      largest || op.kind == Reduce::Kind::kMin) {
    if constexpr (std::is_integral_v<T>) {
      return FoldIntegerExtreme(largest, data, results, fold);
    } else if constexpr (!kIsComplex<T>) {
      return fold.template operator()<Least>(LoadKey<T>{{data, op.skip_nan}, largest},
                                             FinishRow<T>{data, width, static_cast<T*>(results)});
    }
  }
  return op.kind == Reduce::Kind::kVar || op.kind == Reduce::Kind::kStd
             ? FoldSpread(op, data, means, results, fold)
             : FoldSum(op, data, results, fold);
}

// `Context` is a device's, and has a ForEachIndex().
template <typename Context>
class SegmentTree {
 public:
  SegmentTree(const Context& context, const Reduce& reduction, const ArraySpec& rows,
              const ArraySpec& ends, void* scratch = nullptr)
      : context_(context),
        reduction_(reduction),
        segments_{nullptr, ends.count(), rows.shape[0], rows.Extent(1, rows.rank())} {
    ScratchCursor cursor(scratch);
    // The levels shrink by kFanIn each, so that is more than their sum.
    const int64_t blocks = segments_.rows / (Segments::kFanIn - 1);
    states_ = cursor.Take<char>(blocks * segments_.width * MaxStateBytes(rows.dtype));
    if (reduction.kind == Kind::kVar || reduction.kind == Kind::kStd)
      means_ = cursor.Take<char>(segments_.count * segments_.width * SizeOf(DoubleFor(rows.dtype)));
    scratch_bytes_ = cursor.used();
  }

  Method method() const { return {"segments", Cost::Passes(4), scratch_bytes_}; }

  absl::Status Run(const KernelArgs& args) {
    segments_.ends = args.operands[1].as<int64_t>();
    return Dispatch<ReduceSegments::kTypes>(args.operands[0].spec.dtype,
                                            [&]<typename T>() { return RunAs<T>(args); });
  }

 private:
  using Kind = Reduce::Kind;

  template <typename T>
  absl::Status RunAs(const KernelArgs& args) const {
    return FoldGroups(
        reduction_, args.operands[0].as<const T>(), segments_.width, means_, args.results[0].data,
        [&]<typename Monoid>(auto load, auto finish) { return Fold<Monoid>(load, finish); });
  }

  template <typename Monoid, typename Load, typename Finish>
  absl::Status Fold(Load load, Finish finish) const {
    using State = Monoid::State;
    auto* const states = static_cast<State*>(states_);
    State* level = states;
    int64_t blocks = segments_.rows / Segments::kFanIn;
    RETURN_IF_ERROR(ForEachIndex(
        context_, blocks * segments_.width,
        FoldBlock<Monoid, Load>{segments_, load, /*block_rows=*/Segments::kFanIn, level}));
    for (int64_t block_rows = Segments::kFanIn; blocks >= Segments::kFanIn;
         blocks /= Segments::kFanIn) {
      block_rows *= Segments::kFanIn;
      const LoadState<State> below{std::exchange(level, level + blocks * segments_.width)};
      RETURN_IF_ERROR(
          ForEachIndex(context_, blocks / Segments::kFanIn * segments_.width,
                       FoldBlock<Monoid, LoadState<State>>{segments_, below, block_rows, level}));
    }
    return ForEachIndex(context_, segments_.count * segments_.width,
                        FoldSegment<Monoid, Load, Finish>{segments_, load, finish, states});
  }

  const Context& context_;
  const Reduce& reduction_;
  Segments segments_;
  void* states_;
  void* means_ = nullptr;
  int64_t scratch_bytes_;
};

}  // namespace gpulane
