// A convolution as a product of the whole arrays' spectra, on either device.
//
// A NaN or an infinity would spread over all of a transform. So it goes in as 0 and leaves a mark.
// A maximum filter carries the marks to the outputs whose windows hold them, and those are
// repaired.
#pragma once

#include <algorithm>
#include <ranges>

#include "gpu/ops/convolve_nd/fft_elements.h"
#include "gpu/ops/fourier/fourier.h"
#include "gpu/ops/move/move.h"
#include "gpu/ops/rank/rank_filter.h"
#include "gpu/ops/stages.h"

namespace gpulane::by_fft {

template <typename Context, typename T>
class Convolver {
 public:
  Convolver(Stages<Context>& stages, const Stencil& stencil, const KernelArgs& args)
      : stages_(stages),
        args_(args),
        sums_(stencil, args),
        window_(sums_.window()),
        padding_(window_),
        padded_{stencil.input.dtype, padding_.shape(window_.rank)} {
    for (int a = 0; a < window_.rank; ++a) {
      if (window_.axes[a].source >= 0) axes_.push_back(a);
    }
  }

  absl::Status Run() {
    Findings* const findings = stages_.template NewTable<Findings>(1);
    const View padded = stages_.NewArray(padded_);
    const View marks = stages_.NewArray({DType::kUint8, padded_.shape});
    RETURN_IF_ERROR(
        stages_.Queue([&] { return Clear(stages_.context(), &findings->in_input, 2); }));
    RETURN_IF_ERROR(
        EachOf(padded_, Extended<T>{sums_, padding_, padded.as<T>(), marks.as<Mark>(), findings}));
    RETURN_IF_ERROR(stages_.Briefly([&] { return Correlate(padded); }));

    ASSIGN_OR_RETURN(Findings found, Read(findings));
    const View spread = stages_.NewArray(marks.spec);
    if (found.in_input != 0) RETURN_IF_ERROR(stages_.Do(Spreading(), {marks}, {spread}));
    RETURN_IF_ERROR(EachOf({.shape = Lengths(&WindowAxis::outputs)},
                           Crop<T>{sums_, padding_, padded.as<T>(),
                                   found.in_input != 0 ? spread.as<Mark>() : nullptr, findings}));
    ASSIGN_OR_RETURN(found, Read(findings));
    return stages_.running() && found.needing_sums != 0 ? RepairAll(findings) : absl::OkStatus();
  }

 private:
  using Real = RealOf<T>;

  Shape Lengths(int64_t WindowAxis::* length) const {
    Shape shape;
    for (const WindowAxis& axis : std::span(window_.axes, window_.rank))
      shape.push_back(axis.*length);
    return shape;
  }

  template <typename Function>
  absl::Status EachOf(const ArraySpec& array, const Function& function) {
    const int64_t width = std::max<int64_t>(array.shape.back(), 1);
    const int64_t pieces = CeilDiv(width, ByRows<Function>::kPiece);
    const int64_t lanes = std::is_same_v<Context, CpuContext> ? 1 : std::min<int64_t>(width, 32);
    return stages_.Each(array.count() / width * pieces * lanes,
                        ByRows<Function>{function, width, Divisor(pieces), Divisor(lanes)});
  }

  // While it only measures, everything is found.
  absl::StatusOr<Findings> Read(const Findings* findings) {
    Findings found = {1, 1};
    RETURN_IF_ERROR(
        stages_.Queue([&] { return ReadBack(stages_.context(), findings, std::span(&found, 1)); }));
    return found;
  }

  ArraySpec SpectrumOf(ArraySpec signal) const {
    if (!kIsComplex<T>) signal.shape[axes_.back()] = padded_.shape[axes_.back()] / 2 + 1;
    return {ComplexFor(signal.dtype), signal.shape};
  }

  absl::Status Correlate(const View& padded) {
    const View spectrum = stages_.NewArray(SpectrumOf(padded_));
    RETURN_IF_ERROR(
        stages_.Do(Fourier{.axes = axes_, .real = !kIsComplex<T>}, {padded}, {spectrum}));
    RETURN_IF_ERROR(stages_.Briefly([&] { return MultiplyByMask(spectrum); }));
    const Fourier unscaled{
        .axes = axes_, .inverse = true, .real = !kIsComplex<T>, .norm = Fourier::Norm::kForward};
    return stages_.Do(unscaled, {spectrum}, {padded});
  }

  absl::Status MultiplyByMask(const View& spectrum) {
    const Shape taps = Lengths(&WindowAxis::taps);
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
    return EachOf(spectrum.spec, multiply);
  }

  // Each position gets the greatest mark in the window that begins there.
  RankFilter Spreading() const {
    RankFilter filter{.kind = RankFilter::Kind::kMax, .axes = axes_, .boundary = Boundary::kZero};
    for (const int a : axes_) {
      filter.sizes.push_back(window_.axes[a].taps);
      filter.origins.push_back(-(window_.axes[a].taps / 2));
    }
    return filter;
  }

  // In slices, each of which counts against the job's work in full if it had anything to repair.
  absl::Status RepairAll(Findings* findings) {
    constexpr int64_t kProductsInSlice = 1 << 28;
    constexpr int64_t kLeastSlice = 1 << 12;
    const int64_t slice = std::max(kProductsInSlice / window_.taps(), kLeastSlice);
    for (int64_t first = 0; first < window_.outputs(); first += slice) {
      const int64_t count = std::min(slice, window_.outputs() - first);
      RETURN_IF_ERROR(Clear(stages_.context(), &findings->needing_sums));
      RETURN_IF_ERROR(stages_.Each(count, Repair<T>{sums_, first, findings}));
      ASSIGN_OR_RETURN(const Findings found, Read(findings));
      RETURN_IF_ERROR(
          args_.Proceed(found.needing_sums * static_cast<double>(count * window_.taps())));
    }
    return absl::OkStatus();
  }

  Stages<Context>& stages_;
  const KernelArgs& args_;
  const DirectSums<T> sums_;
  const Window& window_;
  const Padding padding_;
  const ArraySpec padded_;
  // Those of the window that are convolved.
  std::vector<int> axes_;
};

template <typename Context>
absl::Status Run(Stages<Context>& stages, const Stencil& stencil, const KernelArgs& args) {
  return Dispatch<TypeSet{TypeKind::kFloat} | kComplexNumbers>(
      stencil.input.dtype,
      [&]<typename T>() { return Convolver<Context, T>(stages, stencil, args).Run(); });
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

// Whether it is quicker than a direct sum from tiles. Its many launches take as long as `overhead`
// further elements.
inline bool Pays(const Stencil& stencil, Operands operands, double overhead) {
  constexpr double kProductsForElement = 400;
  const absl::StatusOr<double> count = PaddedCount(stencil, operands);
  return count.ok() && stencil.Products() > kProductsForElement *
                                                (IsComplex(stencil.input.dtype) ? 2 : 1) *
                                                (*count + overhead);
}

template <typename Context>
absl::StatusOr<Method> MethodFor(const Context& context, const ConvolveNd& op,
                                 const Stencil& stencil, Operands operands) {
  const absl::StatusOr<double> count = PaddedCount(stencil, operands);
  if (!count.ok()) return InvalidArgument("algorithm fft ", count.status().message());
  const auto run = [&](auto& stages, const KernelArgs& args) { return Run(stages, stencil, args); };
  ASSIGN_OR_RETURN(const int64_t bytes, Stages<Context>::Measure(context, op, operands, run));
  const double passes =
      10 * *count /
      static_cast<double>(std::max<int64_t>(stencil.input.count() + stencil.window().outputs(), 1));
  return Method{"fft", Cost::Passes(passes).OrAtWorst(16 * stencil.Products()), bytes,
                /*whole=*/true};
}

}  // namespace gpulane::by_fft
