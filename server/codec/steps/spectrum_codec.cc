#include "server/codec/steps/spectrum_codec.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/status_macros.h"
#include "gpu/ops/fourier/fourier.h"
#include "gpu/ops/generate/generate.h"
#include "gpu/ops/move/move.h"
#include "gpu/ops/reduce/reduce.h"
#include "gpu/ops/spectrum/frames.h"
#include "gpu/ops/spectrum/spectrum.h"
#include "gpu/ops/transform/transform.h"
#include "server/codec/enum_codec.h"

namespace gpulane::server {
namespace {

constexpr int64_t kMaxLength = int64_t{1} << 40;

constexpr std::array kNorms = {
    std::pair(v1::NORM_BACKWARD, Fourier::Norm::kBackward),
    std::pair(v1::NORM_ORTHO, Fourier::Norm::kOrtho),
    std::pair(v1::NORM_FORWARD, Fourier::Norm::kForward),
};

constexpr std::array kDetrends = {
    std::pair(v1::DETREND_NONE, Detrend::kNone),
    std::pair(v1::DETREND_CONSTANT, Detrend::kConstant),
    std::pair(v1::DETREND_LINEAR, Detrend::kLinear),
};

absl::Status CheckLength(std::string_view what, int64_t length, int64_t least = 1) {
  if (length >= least && length <= kMaxLength) return absl::OkStatus();
  return InvalidArgument(what, " is ", length, " but must be from ", least, " to 2^40");
}

// Cut short, or padded with zeros.
ValueId WithLength(StepBuilder& step, ValueId value, int axis, int64_t length) {
  const Operand operand = step.OperandOf(value);
  if (!step.status().ok()) return value;
  // A length that depends on the data may turn out to be 0.
  const int64_t missing = length - (operand.bounded ? 0 : operand.spec.shape[axis]);
  if (missing > 0) value = step.Help(Move{{moves::Pad{{{0, missing}}, {axis}}}}, {value});
  return missing < 0 || operand.bounded ? step.Help(SliceAlong(axis, {0, length}), {value}) : value;
}

// The step's input in floats, and what is to be done with it.
struct SegmentedInput {
  Spectrum op;
  ValueId signal;
  ValueId window;
};

absl::StatusOr<SegmentedInput> DecodeSegments(const v1::Segments& message, StepBuilder& step) {
  if (!message.has_window()) return InvalidArgument("segments.window is required");
  const ValueId window = step.Field("window", message.window());
  const Operand weights = step.OperandOf(window);
  const ArraySpec input = step.SpecOf(step.Input());
  RETURN_IF_ERROR(step.status());
  if (weights.bounded) return InvalidArgument("the window's length may not depend on the data");
  if (weights.spec.rank() != 1 || weights.spec.count() == 0 || IsComplex(weights.spec.dtype))
    return InvalidArgument("window is ", weights.spec.ToString(),
                           " but must have one axis of real numbers, and not be empty");

  const int64_t segment = weights.spec.count();
  Spectrum op{.framing = {.segment = segment,
                          .hop = message.has_hop() ? message.hop() : segment - segment / 2,
                          .pad_end = message.pad_end()},
              .fft_length = message.has_fft_length() ? message.fft_length() : segment,
              .one_sided = !message.two_sided() && !IsComplex(input.dtype),
              .scale = message.has_scale() ? message.scale() : 1};
  RETURN_IF_ERROR(CheckLength("hop", op.framing.hop));
  RETURN_IF_ERROR(CheckLength("fft_length", op.fft_length, segment));
  ASSIGN_OR_RETURN(op.framing.axis, input.Axis(AxisOf(message).value_or(-1)));
  ASSIGN_OR_RETURN(op.detrend, DecodeEnum("detrend", message.detrend(), kDetrends, op.detrend));
  ASSIGN_OR_RETURN(const Boundary boundary, DecodeBoundary(message.boundary()));
  if (message.boundary() != v1::BOUNDARY_UNSPECIFIED) op.framing.boundary = boundary;
  if (op.framing.pad_end && boundary != Boundary::kZero)
    return InvalidArgument("pad_end is for the boundary zero, or for none");
  return SegmentedInput{op, step.As(step.Input(), FloatFor(input.dtype)), window};
}

// The same as Spectrum, for segments that do not fit it. Each of these steps flows by rows.
class SpectrumBySteps {
 public:
  SpectrumBySteps(StepBuilder& step, const SegmentedInput& input)
      : step_(step),
        op_(input.op),
        real_(RealFor(step.SpecOf(input.signal).dtype)),
        last_(step.SpecOf(input.signal).rank()) {}

  ValueId Add(ValueId signal, ValueId window) {
    window = step_.As(window, real_);
    // That saves a pass over the spectra.
    if (!op_.power) window = Apply("multiply", window, Number(op_.scale));
    ValueId tapered =
        op_.detrend == Detrend::kNone
            ? step_.Help(Frames{op_.framing}, {signal, window})
            : Apply("multiply", Detrended(step_.Help(Frames{op_.framing}, {signal})), window);
    if (const int64_t zeros = op_.fft_length - op_.framing.segment; zeros > 0)
      tapered = step_.Help(Move{{moves::Pad{{{0, zeros}}, {last_}}}}, {tapered});
    const ValueId spectra = step_.Do(Fourier{.axes = {last_}, .real = op_.one_sided}, {tapered});
    if (!op_.power) return spectra;
    return Apply("multiply",
                 step_.Help(Transform{"square"}, {step_.Help(Transform{"abs"}, {spectra})}),
                 Gains());
  }

 private:
  ValueId Detrended(ValueId segments) {
    segments = Apply("subtract", segments, Mean(segments));
    const auto samples = static_cast<double>(op_.framing.segment);
    if (op_.detrend == Detrend::kConstant || samples == 1) return segments;
    // With a mean square of 1, so that the slope is the mean of the products.
    const double unit = std::sqrt(12 / (samples * samples - 1));
    const ValueId times = step_.Help(
        Generate{real_, Shape{op_.framing.segment}, -unit * (samples - 1) / 2, unit}, {});
    return Apply("subtract", segments,
                 Apply("multiply", Mean(Apply("multiply", segments, times)), times));
  }

  // What each frequency's power is multiplied by.
  ValueId Gains() {
    if (!op_.one_sided) return Number(op_.scale);
    const int64_t folded = (op_.fft_length - 1) / 2;
    const ValueId doubled = step_.Help(Generate{real_, Shape{folded}, 2 * op_.scale}, {});
    const moves::Pad ends{.widths = {{1, op_.frequencies() - 1 - folded}}, .constant = op_.scale};
    return step_.Help(Move{{ends}}, {doubled});
  }

  ValueId Mean(ValueId value) {
    return step_.Help(Reduce{.kind = Reduce::Kind::kMean, .axis = last_, .keep_dims = true},
                      {value});
  }
  ValueId Number(double number) { return step_.As(step_.Number(number), real_); }
  ValueId Apply(Function function, ValueId x, ValueId a) {
    return step_.Help(Transform{function}, {x, a});
  }

  StepBuilder& step_;
  const Spectrum& op_;
  const DType real_;
  const int last_;
};

ValueId AddSpectra(StepBuilder& step, const SegmentedInput& input) {
  if (input.op.Fits(step.SpecOf(input.signal).dtype))
    return step.Do(input.op, {input.signal, input.window});
  return SpectrumBySteps(step, input).Add(input.signal, input.window);
}

}  // namespace

absl::Status Decode(const v1::Fft& message, StepBuilder& step) {
  ValueId value = step.Input();
  const ArraySpec input = step.SpecOf(value);
  RETURN_IF_ERROR(step.status());
  Fourier op{.axes = {message.axes().begin(), message.axes().end()},
             .inverse = message.inverse(),
             .real = message.real()};
  ASSIGN_OR_RETURN(op.norm, DecodeEnum("norm", message.norm(), kNorms, op.norm));
  if (input.rank() == 0) return InvalidArgument("the input has no axis to transform");
  if (message.lengths_size() > input.rank()) {
    return InvalidArgument("lengths has ", message.lengths_size(), " entries but the input is ",
                           input.ToString());
  }
  if (op.axes.empty()) {
    op.axes.resize(std::max(message.lengths_size(), 1));
    std::iota(op.axes.begin(), op.axes.end(), -std::ssize(op.axes));
  }
  ASSIGN_OR_RETURN(op.axes, input.Axes(op.axes));
  if (!message.lengths().empty() && message.lengths_size() != std::ssize(op.axes))
    return InvalidArgument("lengths has ", message.lengths_size(), " entries but there are ",
                           op.axes.size(), " axes");
  for (int i = 0; i < message.lengths_size(); ++i) {
    const int64_t length = message.lengths(i);
    RETURN_IF_ERROR(CheckLength("a length", length));
    const bool halved = op.real && op.inverse && i + 1 == message.lengths_size();
    op.odd = halved && length % 2 == 1;
    value = WithLength(step, value, op.axes[i], halved ? length / 2 + 1 : length);
  }
  step.Do(op, {value});
  return step.status();
}

absl::Status Decode(const v1::Stft& message, StepBuilder& step) {
  ASSIGN_OR_RETURN(SegmentedInput input, DecodeSegments(message.segments(), step));
  input.op.power = message.power();
  AddSpectra(step, input);
  return step.status();
}

absl::Status Decode(const v1::Welch& message, StepBuilder& step) {
  ASSIGN_OR_RETURN(SegmentedInput input, DecodeSegments(message.segments(), step));
  input.op.power = input.op.framing.needs_one = true;
  const Framing& framing = input.op.framing;
  const ArraySpec signal = step.SpecOf(input.signal);
  RETURN_IF_ERROR(step.status());
  // A plan joins these two, and a flow keeps a running mean.
  const ValueId mean =
      step.Help(Reduce{Reduce::Kind::kMean, framing.axis}, {AddSpectra(step, input)});
  if (framing.axis == signal.rank() - 1) return step.status();
  std::vector<int> order(signal.rank() - 1);
  std::iota(order.begin(), order.end(), 0);
  order.insert(order.begin() + framing.axis, signal.rank() - 1);
  step.Help(Move{{moves::Transpose{order}}}, {mean});
  return step.status();
}

}  // namespace gpulane::server
