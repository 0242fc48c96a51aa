#include "client/array.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/byte_size.h"
#include "base/huge_pages.h"
#include "base/quote.h"
#include "base/status_macros.h"

namespace gpulane::client {

int SizeOf(Dtype dtype) {
  return DispatchAny(dtype, []<typename T>() { return static_cast<int>(sizeof(T)); });
}

std::string NameOf(Dtype dtype) {
  return absl::AsciiStrToLower(absl::StripPrefix(v1::Dtype_Name(dtype), "DTYPE_"));
}

absl::StatusOr<Dtype> ParseDtype(std::string_view name) {
  Dtype dtype = v1::DTYPE_UNSPECIFIED;
  v1::Dtype_Parse("DTYPE_" + absl::AsciiStrToUpper(name), &dtype);
  if (dtype != v1::DTYPE_UNSPECIFIED) return dtype;
  const auto append = [](std::string* list, Dtype each) { *list += NameOf(each); };
  return InvalidArgument(Quote(name), " is none of ", absl::StrJoin(kEveryDtype, ", ", append));
}

absl::StatusOr<int64_t> BytesFor(Dtype dtype, const Shape& shape) {
  if (std::ranges::count(kEveryDtype, dtype) == 0) {
    return InvalidArgument("dtype ", static_cast<int>(dtype), " is unknown");
  }
  // Empty axes count as 1 here, so that no product of the others can overflow either.
  int64_t bytes = SizeOf(dtype);
  for (const int64_t length : shape) {
    if (length < 0 || __builtin_mul_overflow(bytes, std::max<int64_t>(length, 1), &bytes)) {
      return InvalidArgument("no array can have the shape [", absl::StrJoin(shape, ", "), "]");
    }
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : bytes;
}

absl::StatusOr<Array> Array::Allocate(Dtype dtype, Shape shape) {
  ASSIGN_OR_RETURN(const int64_t bytes, BytesFor(dtype, shape));
  void* memory = AllocateOnHugePages(bytes, /*alignment=*/64);
  if (memory == nullptr) {
    return absl::ResourceExhaustedError(absl::StrCat("cannot allocate ", FormatBytes(bytes)));
  }
  return Wrap(dtype, std::move(shape), {static_cast<char*>(memory), std::free});
}

Array Array::Wrap(Dtype dtype, Shape shape, std::shared_ptr<char> data) {
  Array array;
  array.dtype_ = dtype;
  array.shape_ = std::move(shape);
  array.data_ = std::move(data);
  return array;
}

Array Array::OnDevice(Dtype dtype, Shape shape, std::shared_ptr<const DeviceMemory> memory) {
  Array array = Wrap(dtype, std::move(shape), nullptr);
  array.device_memory_ = std::move(memory);
  return array;
}

Array Array::At(int64_t offset, Dtype dtype, Shape shape) const {
  Array part = on_device() ? OnDevice(dtype, std::move(shape), device_memory_)
                           : Wrap(dtype, std::move(shape), {data_, data_.get() + offset});
  if (on_device()) part.device_offset_ = device_offset_ + offset;
  CHECK(offset >= 0 && std::ssize(part.bytes()) <= std::ssize(bytes()) - offset);
  return part;
}

v1::RegionSpan Array::device_span() const {
  v1::RegionSpan span;
  span.set_region(device_memory_->region());
  span.set_offset(device_offset_);
  span.set_length(std::ssize(bytes()));
  return span;
}

int64_t Array::count() const {
  return std::accumulate(shape_.begin(), shape_.end(), int64_t{1}, std::multiplies<>());
}

Array Array::AsWeak() const {
  Array copy = *this;
  copy.weak_ = true;
  return copy;
}

Array Array::AsWidening(bool widens) const {
  Array copy = *this;
  copy.widens_ = widens && IsHalf(dtype_);
  return copy;
}

absl::StatusOr<Array> Array::Widened() const {
  if (!IsHalf(dtype_)) return *this;
  if (on_device()) return InvalidArgument("the host cannot widen an array that is on a device");
  ASSIGN_OR_RETURN(Array wide, Allocate(v1::DTYPE_FLOAT32, shape_));
  wide.weak_ = weak_;
  float* const to = wide.elements<float>().data();
  if (dtype_ == v1::DTYPE_FLOAT16) {
    std::ranges::transform(elements<Float16>(), to,
                           [](Float16 x) { return std::bit_cast<_Float16>(x); });
  } else {
    std::ranges::transform(elements<Bfloat16>(), to,
                           [](Bfloat16 x) { return std::bit_cast<float>(uint32_t{x.bits} << 16); });
  }
  return wide;
}

Array Array::Parts() const {
  Array parts = *this;
  parts.dtype_ = PartOf(dtype_);
  if (IsComplex(dtype_)) parts.shape_.push_back(2);
  return parts;
}

Array Array::Reshaped(Shape shape) const {
  Array copy = *this;
  copy.shape_ = std::move(shape);
  CHECK_EQ(copy.count(), count());
  return copy;
}

std::string Array::ToString() const {
  return absl::StrCat(NameOf(dtype_), "[", absl::StrJoin(shape_, ", "), "]");
}

}  // namespace gpulane::client
