#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/status/statusor.h"
#include "gpulane/v1/array.pb.h"

namespace gpulane::client {

using v1::Dtype;
using Shape = std::vector<int64_t>;

template <typename T>
struct ElementRow {
  using Element = T;
  Dtype dtype;
};

// The elements of the two 16-bit float types. Array::Widened() gives their values.
struct Float16 {
  uint16_t bits;
};
struct Bfloat16 {
  uint16_t bits;
};

// The types of elements that are arithmetic types of C++.
inline constexpr std::tuple kElementTypes = {
    ElementRow<bool>{v1::DTYPE_BOOL},       ElementRow<int8_t>{v1::DTYPE_INT8},
    ElementRow<int16_t>{v1::DTYPE_INT16},   ElementRow<int32_t>{v1::DTYPE_INT32},
    ElementRow<int64_t>{v1::DTYPE_INT64},   ElementRow<uint8_t>{v1::DTYPE_UINT8},
    ElementRow<uint16_t>{v1::DTYPE_UINT16}, ElementRow<uint32_t>{v1::DTYPE_UINT32},
    ElementRow<uint64_t>{v1::DTYPE_UINT64}, ElementRow<float>{v1::DTYPE_FLOAT32},
    ElementRow<double>{v1::DTYPE_FLOAT64},
};

// Those, and all others.
inline constexpr std::tuple kEveryElementType = std::tuple_cat(
    kElementTypes,
    std::tuple{ElementRow<Float16>{v1::DTYPE_FLOAT16}, ElementRow<Bfloat16>{v1::DTYPE_BFLOAT16},
               ElementRow<std::complex<float>>{v1::DTYPE_COMPLEX64},
               ElementRow<std::complex<double>>{v1::DTYPE_COMPLEX128}});

// The Dtype of each row of those two tables.
inline constexpr auto kAllDtypes =
    std::apply([](const auto&... rows) { return std::array{rows.dtype...}; }, kElementTypes);
inline constexpr auto kEveryDtype =
    std::apply([](const auto&... rows) { return std::array{rows.dtype...}; }, kEveryElementType);

// Calls `visit.template operator()<T>()` with the C++ type of a `dtype` of kAllDtypes.
template <typename Visitor, size_t kRow = 0, size_t kRows = kAllDtypes.size()>
constexpr decltype(auto) Dispatch(Dtype dtype, Visitor&& visit) {
  if (dtype != kEveryDtype[kRow]) {
    if constexpr (kRow + 1 < kRows) return Dispatch<Visitor&, kRow + 1, kRows>(dtype, visit);
    std::abort();
  }
  using Row = std::tuple_element_t<kRow, decltype(kEveryElementType)>;
  return visit.template operator()<typename Row::Element>();
}

// The same for any valid `dtype`.
template <typename Visitor>
constexpr decltype(auto) DispatchAny(Dtype dtype, Visitor&& visit) {
  return Dispatch<Visitor&, 0, kEveryDtype.size()>(dtype, visit);
}

template <typename T>
consteval Dtype DtypeOf() {
  return std::get<ElementRow<T>>(kEveryElementType).dtype;
}

constexpr bool IsHalf(Dtype dtype) {
  return dtype == v1::DTYPE_FLOAT16 || dtype == v1::DTYPE_BFLOAT16;
}
constexpr bool IsComplex(Dtype dtype) {
  return dtype == v1::DTYPE_COMPLEX64 || dtype == v1::DTYPE_COMPLEX128;
}

// The type of a complex number's parts. Any other is its own.
constexpr Dtype PartOf(Dtype dtype) {
  if (!IsComplex(dtype)) return dtype;
  return dtype == v1::DTYPE_COMPLEX64 ? v1::DTYPE_FLOAT32 : v1::DTYPE_FLOAT64;
}

// Bytes in an element.
int SizeOf(Dtype dtype);

// NumPy's name, and the way back from it.
std::string NameOf(Dtype dtype);
absl::StatusOr<Dtype> ParseDtype(std::string_view name);

// The size of such an array, or why there can be none.
absl::StatusOr<int64_t> BytesFor(Dtype dtype, const Shape& shape);

// A GPU's memory that this process and the daemon both map.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;

  virtual char* data() const = 0;
  // Its name to the daemon.
  virtual const std::string& region() const = 0;
  // Waits for all of this process's work on its GPU.
  virtual absl::Status Synchronize() const = 0;
};

// An n-dimensional array in C order, in host memory unless it is on_device(). Copies share their
// elements.
class Array {
 public:
  // Empty.
  Array() = default;

  // With undefined elements.
  static absl::StatusOr<Array> Allocate(Dtype dtype, Shape shape);

  // Around `data`, without a copy. It has BytesFor(dtype, shape) bytes, aligned for the type.
  static Array Wrap(Dtype dtype, Shape shape, std::shared_ptr<char> data);

  // At the start of `memory`, which is large enough. See Client::AllocateOnDevice().
  static Array OnDevice(Dtype dtype, Shape shape, std::shared_ptr<const DeviceMemory> memory);

  // One axis, which takes over `values`.
  template <typename T>
  static Array Of(std::vector<T> values) {
    auto owner = std::make_shared<std::vector<T>>(std::move(values));
    return Wrap(DtypeOf<T>(), {std::ssize(*owner)},
                {owner, reinterpret_cast<char*>(owner->data())});
  }

  Dtype dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  int64_t count() const;

  // A weak array adopts the type of the data that it meets, as a Python number does.
  bool weak() const { return weak_; }
  Array AsWeak() const;

  // 16-bit floats that widen stand for float32, and only travel in 16 bits. Steps get them as that,
  // and they are stored as that.
  bool widens() const { return widens_; }
  Array AsWidening(bool widens = true) const;

  // 16-bit floats as float32, which is exact. Any other array stays as it is.
  absl::StatusOr<Array> Widened() const;

  // A complex array's parts, along one more axis. Any other array stays as it is.
  Array Parts() const;

  // `shape` has the same count.
  Array Reshaped(Shape shape) const;

  // Another array in the same memory, from this byte on. It has to lie within this one.
  Array At(int64_t offset, Dtype dtype, Shape shape) const;

  // Its elements are then at device_data(), for kernels and CUDA's copies. The host has none:
  // bytes() and elements() give only their number, and Widened() fails.
  bool on_device() const { return device_memory_ != nullptr; }
  // These three are only for such an array.
  void* device_data() const { return device_memory_->data() + device_offset_; }
  const DeviceMemory& device_memory() const { return *device_memory_; }
  v1::RegionSpan device_span() const;

  std::span<char> bytes() const {
    return {data_.get(), static_cast<size_t>(count() * SizeOf(dtype_))};
  }

  // T is the array's own type.
  template <typename T>
  std::span<T> elements() const {
    CHECK_EQ(DtypeOf<std::remove_const_t<T>>(), dtype_);
    return {reinterpret_cast<T*>(data_.get()), static_cast<size_t>(count())};
  }

  // "float32[3, 4]".
  std::string ToString() const;

 private:
  Dtype dtype_ = v1::DTYPE_FLOAT64;
  Shape shape_ = {0};
  bool weak_ = false;
  bool widens_ = false;
  std::shared_ptr<char> data_;
  std::shared_ptr<const DeviceMemory> device_memory_;
  int64_t device_offset_ = 0;
};

}  // namespace gpulane::client
