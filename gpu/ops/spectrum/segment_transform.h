// The arithmetic of a segment's spectrum, for both devices. T is float or double, and S is T or a
// vector of it, with one segment in each lane.
#pragma once

#include <algorithm>
#include <cmath>

#include "gpu/fft/mixed_radix.h"
#include "gpu/ops/reduce/reduce.h"
#include "gpu/ops/spectrum/spectrum.h"
#include "gpu/ops/stages.h"

namespace gpulane {

// A straight line for each part of a complex number, or the sums that fit it.
template <typename S>
struct Trend {
  Complex<S> level;
  Complex<S> slope;
};

// A segment is `radix.length()` complex elements. If it is packed, each has two real samples.
template <typename T>
struct SegmentTransform {
  using Segment = SegmentFinder::Segment;

  // How many elements have a sample, and how many have two if it is packed.
  GPULANE_HOST_DEVICE int elements() const { return packed ? (samples + 1) / 2 : samples; }
  GPULANE_HOST_DEVICE int full_elements() const { return packed ? samples / 2 : samples; }

  // For any element below elements().
  GPULANE_HOST_DEVICE Complex<T> Load(Segment segment, int e) const {
    if (complex) return finder.Sample(reinterpret_cast<const Complex<T>*>(input), segment, e);
    if (!packed) return {finder.Sample(input, segment, e), 0};
    return {finder.Sample(input, segment, 2 * e),
            e < full_elements() ? finder.Sample(input, segment, 2 * e + 1) : 0};
  }

  // A quicker way to the full elements of a segment that needs no boundary.
  struct Reader {
    GPULANE_HOST_DEVICE Complex<T> operator[](int e) const {
      return {first[e * step], second > 0 ? first[e * step + second] : 0};
    }

    const T* first;
    int64_t step;
    int64_t second;
  };
  GPULANE_HOST_DEVICE bool Inside(Segment segment) const { return finder.Inside(segment, samples); }
  GPULANE_HOST_DEVICE Reader ReaderOf(Segment segment) const {
    if (complex) return {input + 2 * finder.First(segment), 2 * finder.stride(), 1};
    return {input + finder.First(segment), (packed ? 2 : 1) * finder.stride(),
            packed ? finder.stride() : 0};
  }

  // Adds an element to the sums for Fit(). `kind` is `detrend`, here and in Taper(), so that an
  // unrolled loop can have it as a constant.
  template <typename S>
  GPULANE_HOST_DEVICE void Observe(Detrend kind, Trend<S>& sums, const Complex<S>& z, int e) const {
    sums.level = sums.level + z;
    if (kind == Detrend::kLinear) sums.slope = sums.slope + EachPart(z, TimesOf(e));
  }

  template <typename S>
  GPULANE_HOST_DEVICE Trend<S> Fit(const Trend<S>& sums) const {
    const auto mean = [&](const Complex<S>& sum, T weight) {
      const S both = sum.real + sum.imaginary;
      return EachPart(packed ? Complex<S>{both, both} : sum, {weight, weight});
    };
    return {mean(sums.level, level_weight), mean(sums.slope, slope_weight)};
  }

  // Subtracts the trend, and applies the window.
  template <typename S>
  GPULANE_HOST_DEVICE Complex<S> Taper(Detrend kind, Complex<S> z, int e,
                                       const Trend<S>& trend) const {
    if (kind != Detrend::kNone) z = z - trend.level;
    if (kind == Detrend::kLinear) z = z - EachPart(trend.slope, TimesOf(e));
    return EachPart(z, weights[e]);
  }

  // From the transform of a packed segment, which is `length` long: frequency f, and length - f.
  template <typename Line>
  GPULANE_HOST_DEVICE auto Frequencies(Line transform, int length, int f) const {
    return Untangle(transform[f], transform[f == 0 ? 0 : length - f], untangling_roots[f]);
  }

  template <typename S>
  GPULANE_HOST_DEVICE static S PowerOf(const Complex<S>& z) {
    return z.real * z.real + z.imaginary * z.imaginary;
  }

  GPULANE_HOST_DEVICE void StorePower(int64_t number, int f, T sum) const {
    output[number * frequencies + f] = sum * (f > 0 && f < folded_end ? 2 * scale : scale);
  }
  GPULANE_HOST_DEVICE void Store(int64_t number, int f, Complex<T> z) const {
    reinterpret_cast<Complex<T>*>(output)[number * frequencies + f] = {z.real * scale,
                                                                       z.imaginary * scale};
  }

  template <typename S>
  GPULANE_HOST_DEVICE static Complex<S> EachPart(const Complex<S>& z, Complex<T> factors) {
    return {z.real * factors.real, z.imaginary * factors.imaginary};
  }

  // Of an element's parts, from the middle of the segment.
  GPULANE_HOST_DEVICE Complex<T> TimesOf(int e) const {
    const T time = static_cast<T>(packed ? 2 * e : e) - static_cast<T>(samples - 1) / 2;
    return {time, packed ? time + 1 : time};
  }

  SegmentFinder finder;
  MixedRadix<T> radix;
  // Those of `finder` that this launch computes, and the segments in each.
  Range numbers;
  int batch;
  int samples;
  int frequencies;
  // The frequencies from 1 up to this one have the power of their opposites too.
  int folded_end;
  bool complex;
  bool packed;
  bool power;
  Detrend detrend;
  T level_weight;
  T slope_weight;
  T scale;
  const T* input;
  T* output;
  // The window, for each part of each element.
  const Complex<T>* weights;
  const Complex<T>* untangling_roots;
};

template <typename T>
struct SpreadWindow {
  GPULANE_HOST_DEVICE void operator()(int64_t e) const {
    const int64_t second = packed ? 2 * e + 1 : e;
    weights[e] = {window[packed ? 2 * e : e], second < samples ? window[second] : 0};
  }

  const T* window;
  int samples;
  bool packed;
  Complex<T>* weights;
};

// Prepares a launch of `op`, and has run(stages, transform) queue it.
template <typename T, typename Context, typename Run>
absl::Status QueueSpectrum(const Spectrum& op, Stages<Context>& stages, const KernelArgs& args,
                           Run run) {
  // For a mean, each thread first adds up a few segments. These many sums keep any device busy.
  constexpr int64_t kMaxBatch = 64;
  constexpr int64_t kEnoughSums = 8192;
  constexpr int64_t kElementsInSlice = int64_t{1} << 32;
  const ArraySpec& input = args.operands[0].spec;
  const AxisLayout layout = LayoutAround(input, op.framing.axis);
  const int64_t segments = op.framing.HaloFor(input, op.excerpt).outputs;
  const int64_t batch =
      op.averages ? std::clamp<int64_t>(layout.lines() * segments / kEnoughSums, 1, kMaxBatch) : 1;
  const Shape of_sums = {layout.outer, CeilDiv(segments, batch), layout.inner * op.frequencies()};
  const View output =
      op.averages ? stages.NewArray({args.results[0].spec.dtype, of_sums}) : args.results[0];

  const auto samples = static_cast<double>(op.framing.segment);
  const SegmentFinder finder(op.framing, input, op.excerpt, batch);
  SegmentTransform<T> transform{
      .finder = finder,
      .radix = MixedRadix<T>(static_cast<int>(op.transform_length())),
      .numbers = finder.NumbersIn(args.part),
      .batch = static_cast<int>(batch),
      .samples = static_cast<int>(op.framing.segment),
      .frequencies = static_cast<int>(op.frequencies()),
      .folded_end = op.one_sided ? static_cast<int>(op.fft_length + 1) / 2 : 0,
      .complex = IsComplex(input.dtype),
      .packed = op.packs(),
      .power = op.power,
      .detrend = op.detrend,
      .level_weight = static_cast<T>(1 / samples),
      .slope_weight = static_cast<T>(samples > 1 ? 12 / (samples * (samples * samples - 1)) : 0),
      .scale = static_cast<T>(op.averages ? op.scale / static_cast<double>(segments) : op.scale),
      .input = args.operands[0].as<const T>(),
      .output = output.as<T>()};
  if (op.averages) transform.numbers = {0, layout.lines() * of_sums[1]};
  Complex<T>* const weights = stages.template NewTable<Complex<T>>(transform.elements());
  transform.weights = weights;
  RETURN_IF_ERROR(stages.Each(
      transform.elements(),
      SpreadWindow<T>{args.operands[1].as<const T>(), transform.samples, op.packs(), weights}));
  RETURN_IF_ERROR(transform.radix.QueueTable(stages));
  if (op.packs())
    RETURN_IF_ERROR(QueueRoots(stages, transform.untangling_roots, op.transform_length() / 2 + 1,
                               op.fft_length));
  // A mean is one launch however long it is, so it stops now and then to look for a cancellation.
  const Range all = transform.numbers;
  const int64_t slice = kElementsInSlice / (batch * op.transform_length());
  for (int64_t first = all.begin; first < all.end && (first == all.begin || stages.running());
       first += slice) {
    if (first > all.begin) RETURN_IF_ERROR(Await(stages.context()));
    transform.numbers = {first, std::min(first + slice, all.end)};
    RETURN_IF_ERROR(stages.Briefly([&] { return run(stages, transform); }));
  }
  if (!op.averages) return absl::OkStatus();

  View means = args.results[0];
  means.spec.shape = {of_sums[0], of_sums[2]};
  return stages.Do(Reduce{Reduce::Kind::kSum, 1}, {output}, {means});
}

template <typename Context, typename Run>
absl::Status RunSpectrum(const Spectrum& op, Stages<Context>& stages, const KernelArgs& args,
                         Run run) {
  return args.operands[1].spec.dtype == DType::kFloat32
             ? QueueSpectrum<float>(op, stages, args, run)
             : QueueSpectrum<double>(op, stages, args, run);
}

template <typename Context, typename Run>
absl::StatusOr<Method> MethodOfSpectrum(const Context& context, const Spectrum& op,
                                        Operands operands, Run run) {
  const auto measure = [&](auto& stages, const KernelArgs& args) {
    return RunSpectrum(op, stages, args, run);
  };
  ASSIGN_OR_RETURN(const int64_t bytes, Stages<Context>::Measure(context, op, operands, measure));
  const ArraySpec& input = operands[0].spec;
  const auto segments = static_cast<double>(LayoutAround(input, op.framing.axis).lines() *
                                            op.framing.HaloFor(input, op.excerpt).outputs);
  const auto length = static_cast<double>(op.transform_length());
  return Method{"one-pass", Cost::Arithmetic(segments * length * (16 + 4 * std::log2(length))),
                bytes};
}

}  // namespace gpulane
