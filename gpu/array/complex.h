#pragma once

#include "gpu/array/host_device.h"

namespace gpulane {

// Unlike std::complex, it is aligned for one access, and multiplies by the plain formula, as NumPy
// does.
template <typename T>
struct alignas(2 * sizeof(T)) Complex {
  T real;
  T imaginary;

  GPULANE_HOST_DEVICE Complex operator+(Complex b) const {
    return {real + b.real, imaginary + b.imaginary};
  }
  GPULANE_HOST_DEVICE Complex operator-(Complex b) const {
    return {real - b.real, imaginary - b.imaginary};
  }
  GPULANE_HOST_DEVICE Complex operator-() const { return {-real, -imaginary}; }
  GPULANE_HOST_DEVICE Complex operator*(Complex b) const {
    return {real * b.real - imaginary * b.imaginary, real * b.imaginary + imaginary * b.real};
  }
  GPULANE_HOST_DEVICE Complex operator/(T b) const { return {real / b, imaginary / b}; }
  GPULANE_HOST_DEVICE bool operator==(Complex b) const {
    return real == b.real && imaginary == b.imaginary;
  }

  GPULANE_HOST_DEVICE Complex Conjugate() const { return {real, -imaginary}; }

  template <typename Other>
  GPULANE_HOST_DEVICE explicit operator Complex<Other>() const {
    return {static_cast<Other>(real), static_cast<Other>(imaginary)};
  }
};

}  // namespace gpulane
