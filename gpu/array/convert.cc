#include "gpu/array/convert.h"

#include <algorithm>

namespace gpulane {

void ConvertAll(DType from, const void* input, DType to, void* output, int64_t count) {
  Dispatch<kAnyType>(from, [&]<typename From>() {
    Dispatch<kAnyType>(to, [&]<typename To>() {
      const auto* first = static_cast<const From*>(input);
      std::transform(first, first + count, static_cast<To*>(output),
                     [](From value) { return Convert<To>(value); });
    });
  });
}

}  // namespace gpulane
