// The passes around a complex transform, as functions of an element's index.
#pragma once

#include <type_traits>

#include "gpu/array/array_spec.h"
#include "gpu/array/convert.h"
#include "gpu/array/divisor.h"
#include "gpu/fft/roots.h"

namespace gpulane::fourier {

// Takes an index in one array to the same line of another, which differs in its length alone.
class LineFinder {
 public:
  struct Found {
    int64_t position;
    int64_t start;
  };

  LineFinder(AxisLayout other, int64_t length)
      : inner_(other.inner), length_(length), other_(other.length) {}

  GPULANE_HOST_DEVICE Found operator()(int64_t index) const {
    const int64_t within = inner_.Split(index);
    const int64_t position = length_.Split(index);
    return {position, index * other_ * stride() + within};
  }
  GPULANE_HOST_DEVICE int64_t stride() const { return inner_.value(); }
  // Of the lines in the array that has the index.
  int64_t length() const { return length_.value(); }

 private:
  Divisor inner_;
  Divisor length_;
  int64_t other_;
};

// Cuts each line short, or pads it with zeros, and converts it. With `factors` it also multiplies.
template <typename From, typename To>
struct Resize {
  using Number = Complex<RealOf<To>>;

  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    const auto [position, start] = find(index);
    Number value = {};
    if (position < length) {
      value = Convert<Number>(input[start + position * find.stride()]);
      if (factors != nullptr) value = value * factors[position];
    }
    output[index] = Convert<To>(value);
  }

  LineFinder find;
  // How much of each line is taken.
  int64_t length;
  const From* input;
  To* output;
  const Number* factors = nullptr;
};

// The same for a real signal's spectrum, whose lines it continues by their symmetry. The
// frequencies that are their own opposites can have no imaginary part.
template <typename T>
struct Symmetrize {
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    const auto [position, start] = find(index);
    const bool mirrored = 2 * position > samples;
    const Complex<T> z = input[start + (mirrored ? samples - position : position) * find.stride()];
    const bool own_opposite = position == 0 || 2 * position == samples;
    output[index] = {z.real, own_opposite ? 0 : mirrored ? -z.imaginary : z.imaginary};
  }

  LineFinder find;
  int64_t samples;
  const Complex<T>* input;
  Complex<T>* output;
};

// As Resize, for a real signal's spectrum. The real part of the result's transform is half that
// signal, since the frequencies that are their own opposites count half.
template <typename T>
struct OneSide {
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    const auto [position, start] = find(index);
    Complex<T> z = {};
    if (2 * position <= samples) {
      z = input[start + position * find.stride()];
      if (position == 0 || 2 * position == samples) z = {z.real / 2, 0};
      z = z * factors[position];
    }
    output[index] = z;
  }

  LineFinder find;
  int64_t samples;
  const Complex<T>* input;
  Complex<T>* output;
  const Complex<T>* factors;
};

// Takes each two neighbours in a real line as one complex number, or with kInverse parts them. In
// rows they lie that way already.
template <typename T, bool kInverse>
struct Neighbours {
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    int64_t pair = index;
    const int64_t within = inner.Split(pair);
    auto* const first = samples + 2 * pair * inner.value() + within;
    if constexpr (kInverse) {
      first[0] = numbers[index].real;
      first[inner.value()] = numbers[index].imaginary;
    } else {
      numbers[index] = {first[0], first[inner.value()]};
    }
  }

  Divisor inner;
  std::conditional_t<kInverse, T, const T>* samples;
  Complex<T>* numbers;
};

// Between the spectra of real lines of 2 * `half` samples, and the transforms of their Neighbours.
// An index stands for a frequency up to half / 2, and for its opposite.
template <typename T, bool kInverse>
struct Pairs {
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t within = inner.Split(index);
    const int64_t k = tasks.Split(index);
    const Complex<T> root = roots[k];
    const auto from = [&](int64_t position) {
      return input[(index * (kInverse ? half + 1 : half) + position) * inner.value() + within];
    };
    const auto to = [&](int64_t position) -> Complex<T>& {
      return output[(index * (kInverse ? half : half + 1) + position) * inner.value() + within];
    };
    if constexpr (kInverse) {
      // Between conjugations, untangling undoes itself.
      const Complex<T> own = {from(k).real, k == 0 ? 0 : -from(k).imaginary};
      const Complex<T> opposite = {from(half - k).real, k == 0 ? 0 : -from(half - k).imaginary};
      const auto tangled = Untangle(own, opposite, root);
      to(k) = tangled.own.Conjugate();
      if (k > 0) to(half - k) = tangled.opposite.Conjugate();
    } else {
      const auto frequencies = Untangle(from(k), from(k == 0 ? 0 : half - k), root);
      to(k) = frequencies.own;
      to(half - k) = frequencies.opposite;
    }
  }

  Divisor inner;
  Divisor tasks;
  int64_t half;
  SplitRoots<T> roots;
  const Complex<T>* input;
  Complex<T>* output;
};

// Bluestein's method writes a transform as a convolution between multiplications by a chirp. This
// fills that chirp's `length` elements, and the convolution's mask of `padded`.
template <typename T>
struct FillChirp {
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    const bool ahead = index < outputs;
    const int64_t distance = ahead ? index : padded - index;
    if (!ahead && distance >= inputs) {
      mask[index] = {};
      return;
    }
    // The square modulo 2 * length. The quotient in floats is off by one at most, and what the
    // products lose past 64 bits cancels.
    const auto order = static_cast<uint64_t>(2 * length);
    const auto real = static_cast<double>(distance);
    const auto quotient = static_cast<uint64_t>(real * real / static_cast<double>(order));
    uint64_t turn = static_cast<uint64_t>(distance) * distance - quotient * order + order;
    while (turn >= order) turn -= order;
    const Complex<T> root =
        inverse ? roots[static_cast<int64_t>(turn)].Conjugate() : roots[static_cast<int64_t>(turn)];
    if (ahead || distance >= outputs) chirp[distance] = root;
    mask[index] = {root.real * scale, -root.imaginary * scale};
  }

  int64_t length;
  // The first so many of a line are given, and wanted. One of the two is the whole length.
  int64_t inputs;
  int64_t outputs;
  int64_t padded;
  bool inverse;
  // Of the mask.
  T scale;
  // Of the order 2 * length.
  SplitRoots<T> roots;
  Complex<T>* chirp;
  Complex<T>* mask;
};

template <typename T>
struct Scale {
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    elements[index] = {elements[index].real * scale, elements[index].imaginary * scale};
  }

  Complex<T>* elements;
  T scale;
};

}  // namespace gpulane::fourier
