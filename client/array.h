#pragma once

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/status/statusor.h"
#include "gpulane/v1/array.pb.h"

namespace gpulane::client {

using v1::Dtype;
using Shape = std::vector<int64_t>;

// Calls `visit.template operator()<T>()` with the C++ type of a valid `dtype`.
template <typename Visitor>
constexpr decltype(auto) Dispatch(Dtype dtype, Visitor&& visit) {
  switch (dtype) {
    case v1::DTYPE_BOOL: return visit.template operator()<bool>();
    case v1::DTYPE_INT8: return visit.template operator()<int8_t>();
    case v1::DTYPE_INT16: return visit.template operator()<int16_t>();
    case v1::DTYPE_INT32: return visit.template operator()<int32_t>();
    case v1::DTYPE_INT64: return visit.template operator()<int64_t>();
    case v1::DTYPE_UINT8: return visit.template operator()<uint8_t>();
    case v1::DTYPE_UINT16: return visit.template operator()<uint16_t>();
    case v1::DTYPE_UINT32: return visit.template operator()<uint32_t>();
    case v1::DTYPE_UINT64: return visit.template operator()<uint64_t>();
    case v1::DTYPE_FLOAT32: return visit.template operator()<float>();
    case v1::DTYPE_FLOAT64: return visit.template operator()<double>();
    default: std::abort();
  }
}

template <typename T>
consteval Dtype DtypeOf() {
  auto dtype = v1::DTYPE_BOOL;
  while (!Dispatch(dtype, []<typename Each>() { return std::is_same_v<Each, T>; })) {
    dtype = static_cast<Dtype>(dtype + 1);
  }
  return dtype;
}

// Bytes in an element.
int SizeOf(Dtype dtype);

// NumPy's name, and the way back from it.
std::string NameOf(Dtype dtype);
absl::StatusOr<Dtype> ParseDtype(std::string_view name);

// The size of such an array, or why there can be none.
absl::StatusOr<int64_t> BytesFor(Dtype dtype, const Shape& shape);

// An n-dimensional array in host memory, in C order. Copies share their elements.
class Array {
 public:
  // Empty.
  Array() = default;

  // With undefined elements.
  static absl::StatusOr<Array> Allocate(Dtype dtype, Shape shape);

  // Around `data`, without a copy. It has BytesFor(dtype, shape) bytes, aligned for the type.
  static Array Wrap(Dtype dtype, Shape shape, std::shared_ptr<char> data);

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

  // `shape` has the same count.
  Array Reshaped(Shape shape) const;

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
  std::shared_ptr<char> data_;
};

}  // namespace gpulane::client
