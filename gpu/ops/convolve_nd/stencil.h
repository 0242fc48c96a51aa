// Every N-D convolution in one form, and its definition as both devices compute it.
#pragma once

#include "gpu/array/convert.h"
#include "gpu/ops/convolve/axes.h"
#include "gpu/ops/convolve/geometry.h"
#include "gpu/ops/convolve_nd/convolve_nd.h"

namespace gpulane {

struct Stencil {
  static absl::StatusOr<Stencil> Of(const ConvolveNd& op, const Operand& input,
                                    const Operand& mask);

  Window window(int64_t max_spacing = 1) const {
    return Window::Over(input, axes.sliding, boundary, max_spacing);
  }

  // No FFT of it takes more samples at once.
  double MostInTransform() const;

  // The real multiplications that the definition takes.
  double Products() const;
  // What they cost if each is taken straight from memory, as DirectSums does.
  double WorkOfDirectSums() const { return 16 * Products(); }

  ArraySpec input;
  ArraySpec mask;
  // A channel axis is among the sliding ones, with one tap.
  ConvolvedAxes axes;
  Boundary boundary;
  double constant;
  bool skip_zeros;
};

// Calls `visit.template operator()<T>()` with the type that it computes in.
template <typename Visitor>
decltype(auto) DispatchStencil(DType dtype, Visitor visit) {
  if (dtype == DType::kComplex64) return visit.template operator()<Complex<float>>();
  if (dtype == DType::kComplex128) return visit.template operator()<Complex<double>>();
  return DispatchConvolved(dtype, visit);
}

// As Total<T>, for those too.
template <typename T>
using LongSum = std::conditional_t<kIsComplex<T>, Complex<double>, Total<T>>;

// The arrays of one launch.
template <typename T>
struct StencilArrays {
  StencilArrays(const Stencil& stencil, const KernelArgs& args)
      : input(args.operands[0].as<const T>()),
        mask(args.operands[1].as<const T>() + stencil.axes.mask_first),
        output(args.results[0].as<T>()),
        outside(kIsInexact<T> ? Convert<T>(stencil.constant)
                              : Convert<T>(Convert<int64_t>(stencil.constant))),
        skip_zeros(stencil.skip_zeros) {}

  GPULANE_HOST_DEVICE T Load(int64_t offset) const {
    return offset == kOutside ? outside : input[offset];
  }
  GPULANE_HOST_DEVICE bool Skips(T weight) const { return skip_zeros && weight == T{}; }

  const T* input;
  // At the first tap.
  const T* mask;
  T* output;
  T outside;
  bool skip_zeros;
};

// One output at a time, straight from memory.
template <typename T>
class DirectSums {
 public:
  DirectSums(const Stencil& stencil, const KernelArgs& args)
      : window_(stencil.window()), arrays_(stencil, args) {
    for (int a = 0; a < window_.rank; ++a) {
      outputs_[a] = Divisor(std::max<int64_t>(window_.axes[a].outputs, 1));
      if (window_.axes[a].source == stencil.axes.channel_axis) channel_axis_ = a;
    }
  }

  GPULANE_HOST_DEVICE const Window& window() const { return window_; }
  GPULANE_HOST_DEVICE const StencilArrays<T>& arrays() const { return arrays_; }

  // Takes the coordinate along `axis` off an offset in the result. Call it from the last axis on.
  GPULANE_HOST_DEVICE int64_t TakePosition(int axis, int64_t& output) const {
    return outputs_[axis].Split(output);
  }

  GPULANE_HOST_DEVICE T At(int64_t output) const {
    int64_t first[Window::kMaxAxes] = {};
    for (int a = window_.rank - 1; a >= 0; --a)
      first[a] = TakePosition(a, output) + window_.axes[a].origin;
    const WindowAxis& last = window_.last();
    LongSum<T> sum = {};
    for (int64_t row = 0; row < window_.taps() / last.taps; ++row) {
      int64_t offset = 0;
      const T* weights = arrays_.mask + (channel_axis_ < 0 ? 0 : first[channel_axis_]);
      int64_t rest = row;
      for (int a = window_.rank - 2; a >= 0; --a) {
        const WindowAxis& axis = window_.axes[a];
        const int64_t tap = axis.taps > 1 ? rest % axis.taps : 0;
        if (axis.taps > 1) rest /= axis.taps;
        offset = Combine(offset, axis.Locate(first[a] + tap, window_.boundary));
        weights += tap * axis.mask_stride;
      }
      for (int64_t tap = 0; tap < last.taps; ++tap, weights += last.mask_stride) {
        if (arrays_.Skips(*weights)) continue;
        const T sample = arrays_.Load(
            Combine(offset, last.Locate(first[window_.rank - 1] + tap, window_.boundary)));
        sum = sum + static_cast<LongSum<T>>(*weights * sample);
      }
    }
    return static_cast<T>(sum);
  }

 private:
  Window window_;
  StencilArrays<T> arrays_;
  AxisLengths outputs_;
  int channel_axis_ = -1;
};

template <typename T>
struct SumEach {
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    sums.arrays().output[first + index] = sums.At(first + index);
  }

  DirectSums<T> sums;
  int64_t first;
};

// The algorithm that serves everything, on either device.
template <typename Context>
absl::Status ConvolveEach(const Context& context, const Stencil& stencil, const KernelArgs& args) {
  const WindowAxis rows = stencil.window().axes[1];
  const Range outputs = args.part.Flat(rows.outputs, rows.output_stride);
  return DispatchStencil(stencil.input.dtype, [&]<typename T>() {
    return ForEachIndex(context, outputs.size(), SumEach<T>{{stencil, args}, outputs.begin});
  });
}

}  // namespace gpulane
