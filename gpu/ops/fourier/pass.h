// One pass over memory of a transform along an axis. It is a stage of Stockham's transform, as in
// MixedRadix, with a radix so large that each butterfly is a transform in fast memory.
#pragma once

#include "gpu/array/divisor.h"
#include "gpu/fft/kind.h"
#include "gpu/fft/mixed_radix.h"

namespace gpulane {

template <typename T>
struct FourierPass {
  // The elements of one butterfly.
  struct Line {
    int64_t input;
    int64_t output;
    // Element r is first turned by r times this.
    int64_t turn;
  };

  // Of a line in memory. A real row's spectrum has one more than its transform.
  GPULANE_HOST_DEVICE int inputs() const { return elements + (kind == FftKind::kToReal ? 1 : 0); }
  GPULANE_HOST_DEVICE int outputs() const {
    return elements + (kind == FftKind::kFromReal ? 1 : 0);
  }
  // Of each buffer for Transform().
  GPULANE_HOST_DEVICE int room() const { return radix.length() + 1; }

  GPULANE_HOST_DEVICE Line LineAt(int64_t line) const {
    const int64_t within = input_stride.Split(line);
    int64_t block = within;
    const int64_t frequency = output_stride.Split(block);
    const int64_t start = line * input_stride.value();
    return {start * inputs() + within,
            start * outputs() + block * output_stride.value() * elements + frequency,
            inner.Quotient(frequency) * unit};
  }

  GPULANE_HOST_DEVICE const Complex<T>* InputAt(const Line& line, int r) const {
    return input + line.input + r * input_stride.value();
  }
  GPULANE_HOST_DEVICE Complex<T>* OutputAt(const Line& line, int r) const {
    return output + line.output + r * output_stride.value();
  }

  // What a line's element r needs before and after Transform(). twiddle() gives its root, in the
  // type of `z`.
  template <typename S, typename Twiddle>
  GPULANE_HOST_DEVICE Complex<S> Entering(Complex<S> z, int r, Twiddle twiddle) const {
    z.imaginary *= input_sign;
    return unit != 0 ? z * twiddle() : chirp != nullptr ? Turned(z, chirp[r]) : z;
  }
  template <typename S>
  GPULANE_HOST_DEVICE Complex<S> Leaving(Complex<S> z, int r) const {
    if (chirp != nullptr) z = Turned(z.Conjugate(), chirp[r]);
    return {z.real * real_scale, z.imaginary * imaginary_scale};
  }

  // As MixedRadix::Transform(), for a line of which inputs() are filled.
  template <typename Buffer, typename Await>
  GPULANE_HOST_DEVICE Buffer Transform(Buffer line, Buffer spare, Share share, Await await) const {
    for (int r = elements + share.first; r < radix.length(); r += share.step)
      line[r] = std::remove_reference_t<decltype(line[r])>();
    if (kind == FftKind::kToReal) {
      await();
      UntangleAll(line, share);
    }
    for (bool again = chirp != nullptr;; again = false) {
      await();
      const Buffer spectrum = radix.Transform(line, spare, share, await);
      if (kind == FftKind::kFromReal) {
        UntangleAll(spectrum, share);
        await();
      }
      if (!again) return spectrum;
      for (int r = share.first; r < radix.length(); r += share.step)
        line[r] = Turned(spectrum[r], mask[r]).Conjugate();
    }
  }

  // Between conjugations, it undoes itself.
  template <typename Buffer>
  GPULANE_HOST_DEVICE void UntangleAll(Buffer line, Share share) const {
    for (int f = share.first; 2 * f <= elements; f += share.step) {
      auto own = line[f];
      auto opposite = line[elements - f < inputs() ? elements - f : 0];
      // The frequencies that are their own opposites can have no imaginary part.
      if (f == 0 && kind == FftKind::kToReal)
        own.imaginary = opposite.imaginary = decltype(own.real){};
      const auto both = Untangle(own, opposite, untangling_roots[f]);
      line[f] = both.own;
      line[elements - f] = both.opposite;
    }
  }

  MixedRadix<T> radix;
  // Of a line's transform, before any padding.
  int elements;
  const Complex<T>* input;
  Complex<T>* output;
  int64_t lines;
  // Between the elements of a line. Where one is not 1, neighbouring lines lie side by side.
  Divisor input_stride;
  Divisor output_stride;
  // The batch after the axis.
  Divisor inner;
  // The turn for each of the frequencies that earlier passes have made, or 0 for the first pass.
  int64_t unit;
  SplitRoots<T> twiddles;
  // An inverse transform is a forward one between two conjugations.
  T input_sign;
  T real_scale;
  T imaginary_scale;
  // With these, the pass is the whole of Bluestein's method, and `radix` its padded length.
  const Complex<T>* chirp = nullptr;
  const Complex<T>* mask = nullptr;
  // With these, it is the whole transform of real rows, whose samples are its elements' parts.
  FftKind kind = FftKind::kComplex;
  const Complex<T>* untangling_roots = nullptr;
};

}  // namespace gpulane
