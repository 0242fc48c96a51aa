// A convolution as a product of the whole arrays' spectra, on either device.
#pragma once

#include <algorithm>
#include <optional>
#include <ranges>

#include "gpu/ops/convolve_nd/non_finite.h"
#include "gpu/ops/fourier/fourier.h"
#include "gpu/ops/move/move.h"

namespace gpulane::by_fft {

template <typename T>
struct Fill {
  GPULANE_HOST_DEVICE void operator()(int64_t index, T sample) const {
    padded[index] = findings->Entering(sample);
  }

  T* padded;
  Findings* findings;
};

template <typename T>
struct Crop {
  GPULANE_HOST_DEVICE void operator()(T& output, int64_t index) const {
    output = findings->Leaving(padded[index]);
  }

  const T* padded;
  Findings* findings;
};

// The weights in the order of the taps, conjugated for a correlation by spectra.
template <typename T>
struct Weights {
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    const T* weight = mask;
    int64_t rest = index;
    for (int a = window.rank - 1; a >= 0; rest /= window.axes[a--].taps)
      weight += rest % window.axes[a].taps * window.axes[a].mask_stride;
    if constexpr (kIsComplex<T>) {
      ordered[index] = weight->Conjugate();
    } else {
      ordered[index] = *weight;
    }
  }

  Window window;
  const T* mask;
  T* ordered;
};

template <typename T>
struct Multiply {
  GPULANE_HOST_DEVICE const Complex<T>* RowAt(int64_t row) const {
    const Complex<T>* first = of_mask;
    for (int a = rank - 2; a >= 0; --a) first += lengths[a].Split(row) * strides[a];
    return first;
  }

  GPULANE_HOST_DEVICE void operator()(const Complex<T>* row, int64_t column, int64_t index) const {
    const Complex<T> product = spectrum[index] * row[column * strides[rank - 1]].Conjugate();
    spectrum[index] = {product.real * scale, product.imaginary * scale};
  }

  int rank;
  Complex<T>* spectrum;
  const Complex<T>* of_mask;
  T scale;
  AxisLengths lengths;
  // In the mask's spectrum.
  int64_t strides[Window::kMaxAxes];
};

template <typename Context, typename T>
class Correlator {
 public:
  Correlator(Stages<Context>& stages, const DirectSums<T>& sums, DType dtype)
      : stages_(stages),
        sums_(sums),
        window_(sums.window()),
        padded_{dtype, Padding(window_).shape(window_.rank)} {
    for (int a = 0; a < window_.rank; ++a) {
      if (window_.axes[a].source >= 0) axes_.push_back(a);
    }
  }

  absl::Status operator()(Findings* findings) {
    const View padded = stages_.NewArray(padded_);
    const View spectrum = stages_.NewArray(SpectrumOf(padded_));
    RETURN_IF_ERROR(EachSample(stages_, sums_, Fill<T>{padded.as<T>(), findings}));
    RETURN_IF_ERROR(
        stages_.Do(Fourier{.axes = axes_, .real = !kIsComplex<T>}, {padded}, {spectrum}));
    RETURN_IF_ERROR(stages_.Briefly([&] { return MultiplyByMask(spectrum); }));
    const Fourier unscaled{
        .axes = axes_, .inverse = true, .real = !kIsComplex<T>, .norm = Fourier::Norm::kForward};
    RETURN_IF_ERROR(stages_.Do(unscaled, {spectrum}, {padded}));
    return EachOutput(stages_, sums_, Crop<T>{padded.as<T>(), findings});
  }

 private:
  using Real = RealOf<T>;

  ArraySpec SpectrumOf(ArraySpec signal) const {
    if (!kIsComplex<T>) signal.shape[axes_.back()] = padded_.shape[axes_.back()] / 2 + 1;
    return {ComplexFor(signal.dtype), signal.shape};
  }

  absl::Status MultiplyByMask(const View& spectrum) {
    const Shape taps = LengthsOf(window_, &WindowAxis::taps);
    View mask = stages_.NewArray({padded_.dtype, taps});
    RETURN_IF_ERROR(
        stages_.Each(mask.spec.count(), Weights<T>{window_, sums_.arrays().mask, mask.as<T>()}));
    // An axis at a time, so that only the last transform has the whole size.
    double count = 1;
    for (const int axis : axes_ | std::views::reverse) {
      ArraySpec longer = mask.spec;
      longer.shape[axis] = padded_.shape[axis];
      const View zeros_added = stages_.NewArray(longer);
      const moves::Pad pad{{{0, longer.shape[axis] - taps[axis]}}, {axis}};
      RETURN_IF_ERROR(stages_.Do(Move{{pad}}, {mask}, {zeros_added}));
      mask = stages_.NewArray(SpectrumOf(longer));
      RETURN_IF_ERROR(stages_.Do(Fourier{.axes = {axis}, .real = !IsComplex(longer.dtype)},
                                 {zeros_added}, {mask}));
      count *= static_cast<double>(longer.shape[axis]);
    }
    Multiply<Real> multiply{window_.rank, spectrum.as<Complex<Real>>(), mask.as<Complex<Real>>(),
                            static_cast<Real>(1 / count)};
    for (int a = 0; a < window_.rank; ++a) {
      multiply.lengths[a] = Divisor(spectrum.spec.shape[a]);
      multiply.strides[a] = window_.axes[a].source < 0 ? 0 : mask.spec.Extent(a + 1, window_.rank);
    }
    return EachOf(stages_, spectrum.spec.shape, multiply);
  }

  Stages<Context>& stages_;
  const DirectSums<T>& sums_;
  const Window& window_;
  const ArraySpec padded_;
  // Those of the window that are convolved.
  std::vector<int> axes_;
};

template <typename Context>
absl::Status Run(Stages<Context>& stages, const Stencil& stencil, const KernelArgs& args) {
  const DType dtype = stencil.input.dtype;
  return Dispatch<TypeSet{TypeKind::kFloat} | kComplexNumbers>(dtype, [&]<typename T>() {
    const DirectSums<T> sums(stencil, args);
    return Mender(stages, stencil, sums, args).Around(Correlator(stages, sums, dtype));
  });
}

// The elements of the padded array, or what the algorithm would need.
inline absl::StatusOr<double> PaddedCount(const Stencil& stencil, Operands operands) {
  if (!IsComplex(stencil.input.dtype)) RETURN_IF_ERROR(CheckMayRound(operands[0], operands[1]));
  const Window window = stencil.window();
  if (stencil.axes.channel_axis) return InvalidArgument("takes no channel_axis for this mask");
  const ArraySpec padded{DType::kComplex128, Padding(window).shape(window.rank)};
  if (!padded.Validate().ok() || window.taps() > 1 << 24)
    return InvalidArgument("takes masks of up to 2^24 taps over up to 7 axes");
  return static_cast<double>(padded.count());
}

// The time of the transforms, in products of a direct sum.
struct Price {
  double Of(double samples) const { return products * (samples + overhead); }

  // For each sample, and for the launches as so many further samples.
  double products;
  double overhead;
};

inline bool Pays(const Stencil& stencil, Operands operands, Price price) {
  const absl::StatusOr<double> count = PaddedCount(stencil, operands);
  return count.ok() &&
         stencil.Products() > (IsComplex(stencil.input.dtype) ? 2 : 1) * price.Of(*count);
}

// For Run(), or for another function like it that moves so many elements in all.
template <typename Context>
absl::StatusOr<Method> MethodFor(const Context& context, const ConvolveNd& op,
                                 const Stencil& stencil, Operands operands,
                                 std::optional<double> moved = std::nullopt,
                                 decltype(&Run<Context>) run = Run<Context>) {
  const absl::StatusOr<double> count = PaddedCount(stencil, operands);
  if (!count.ok()) return InvalidArgument("algorithm fft ", count.status().message());
  const auto measure = [&](auto& stages, const KernelArgs& args) {
    return run(stages, stencil, args);
  };
  ASSIGN_OR_RETURN(const int64_t bytes, Stages<Context>::Measure(context, op, operands, measure));
  const int64_t in_pass = std::max<int64_t>(stencil.input.count() + stencil.window().outputs(), 1);
  const Cost cost = Cost::Passes(moved.value_or(10 * *count) / static_cast<double>(in_pass));
  return Method{"fft", cost.OrAtWorst(stencil.WorkOfDirectSums()), bytes, /*whole=*/true};
}

}  // namespace gpulane::by_fft
