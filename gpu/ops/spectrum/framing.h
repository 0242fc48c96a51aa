// How signals are cut into segments that may overlap.
#pragma once

#include <optional>

#include "gpu/array/divisor.h"
#include "gpu/ops/window/halo.h"

namespace gpulane {

struct Framing {
  // From 0.
  int axis;
  int64_t segment;
  int64_t hop;
  // Extends both ends by half of a segment.
  std::optional<Boundary> boundary;
  // Adds a last segment for the samples that would be left over.
  bool pad_end = false;
  // Refuses a signal that gives no segment.
  bool needs_one = false;

  int64_t CountFor(int64_t samples) const;
  Halo HaloFor(const ArraySpec& input, const std::optional<Excerpt>& excerpt) const;

  // The signature of an operation that gives `row` numbers of that type for each segment, along a
  // new last axis. It lacks the operands' types.
  absl::StatusOr<Signature> Describe(const Operand& input, const std::optional<Excerpt>& excerpt,
                                     DType dtype, int64_t row) const;
  absl::StatusOr<FlowRule> Flow(const Operand& input, std::function<Op(Excerpt)> excerpt) const;
};

// Finds the samples of segments. Those are numbered in C order, as [outer, segments, inner].
class SegmentFinder {
 public:
  struct Segment {
    // Of its signal in the input, and of its first sample in that.
    int64_t start;
    int64_t position;
  };

  // With a `batch`, a number stands for so many segments that follow one another.
  SegmentFinder(const Framing& framing, const ArraySpec& input,
                const std::optional<Excerpt>& excerpt, int64_t batch = 1);

  // The numbers of the segments in one launch.
  Range NumbersIn(Part part) const { return part.Flat(segments_, stride()); }

  // The first of a batch. It leaves in `count` how many that has.
  GPULANE_HOST_DEVICE Segment At(int64_t number, int& count) const {
    const int64_t within = inner_.Split(number);
    const int64_t first = batches_.Split(number) * batch_;
    count = static_cast<int>(first + batch_ < segments_ ? batch_ : segments_ - first);
    return {number * length_ * inner_.value() + within, origin_ + first * hop_};
  }
  GPULANE_HOST_DEVICE Segment After(Segment segment) const {
    return {segment.start, segment.position + hop_};
  }

  // Whether its first `samples` need no boundary, and where they then lie.
  GPULANE_HOST_DEVICE bool Inside(Segment segment, int64_t samples) const {
    return segment.position >= 0 && segment.position + samples <= length_;
  }
  GPULANE_HOST_DEVICE int64_t stride() const { return inner_.value(); }
  GPULANE_HOST_DEVICE int64_t First(Segment segment) const {
    return segment.start + segment.position * stride();
  }

  // Any sample, as T.
  template <typename T>
  GPULANE_HOST_DEVICE T Sample(const T* input, Segment segment, int64_t sample) const {
    const int64_t position = ExtendOutOfLine(segment.position + sample, length_, boundary_);
    return position == kOutside ? T{} : input[segment.start + position * stride()];
  }

 private:
  // Only the first and the last segments get here, and kernels unroll the loops that do.
  GPULANE_OUT_OF_LINE static int64_t ExtendOutOfLine(int64_t position, int64_t length,
                                                     Boundary boundary) {
    return Extend(position, length, boundary);
  }

  Divisor inner_;
  Divisor batches_;
  int64_t batch_;
  int64_t segments_;
  int64_t length_;
  int64_t origin_;
  int64_t hop_;
  Boundary boundary_;
};

}  // namespace gpulane
