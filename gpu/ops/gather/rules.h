#pragma once

#include <type_traits>

#include "gpu/array/host_device.h"
#include "gpu/ops/gather/gather.h"

namespace gpulane {

// A rule turns a position along the result's axis into one along the input's, or into -1.
struct FromTheEnd {
  GPULANE_HOST_DEVICE int64_t operator()(int64_t position, int64_t length) const {
    return length - 1 - position;
  }
};

template <typename Index>
struct ByIndex {
  const Index* indices;

  GPULANE_HOST_DEVICE int64_t operator()(int64_t position, int64_t length) const {
    auto index = static_cast<int64_t>(indices[position]);
    if (std::is_signed_v<Index> && index < 0) index += length;
    return index >= 0 && index < length ? index : -1;
  }
};

}  // namespace gpulane
