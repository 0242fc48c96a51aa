#include "client/formats/array/raw.h"

#include <algorithm>
#include <cmath>

#include "base/status_macros.h"
#include "client/formats/elements.h"
#include "client/formats/input_file.h"
#include "client/formats/sound/pcm.h"

namespace gpulane::client {
namespace {

Array Wrapped(Dtype dtype, Shape shape, const InputFile& file) {
  Array array = Array::Wrap(dtype, std::move(shape), file.data);
  if (dtype == v1::DTYPE_BOOL)
    std::ranges::replace_if(array.bytes(), [](char byte) { return byte != 0; }, 1);
  return array;
}

}  // namespace

absl::Status RawFormat::CheckSize(int64_t bytes) const {
  if (bytes % frame_bytes() == 0) return absl::OkStatus();
  return InvalidArgument("it ends ", bytes % frame_bytes(), " bytes into a frame of ",
                         frame_bytes(), "; check --raw and --channels");
}

absl::StatusOr<Dataset> ReadRaw(const std::string& path, const RawFormat& format) {
  ASSIGN_OR_RETURN(const InputFile file, ReadInputFile(path));
  const auto bytes = static_cast<int64_t>(file.size);
  RETURN_IF_ERROR(format.CheckSize(bytes));
  return Dataset{Wrapped(format.dtype, format.ShapeOf(bytes / format.frame_bytes()), file)};
}

absl::StatusOr<Dataset> ReadRaw(const std::string& path, Dtype dtype, Shape shape) {
  ASSIGN_OR_RETURN(const InputFile file, ReadInputFile(path));
  const auto bytes = static_cast<int64_t>(file.size);
  if (std::ranges::count(shape, -1) > 1) return InvalidArgument("--shape may have only one -1");
  const auto open = std::ranges::find(shape, -1);
  const bool exact = open == shape.end();
  if (!exact) *open = 1;
  ASSIGN_OR_RETURN(const int64_t needed, BytesFor(dtype, shape));
  if (exact ? bytes != needed : needed == 0 || bytes % needed != 0) {
    return InvalidArgument("it has ", bytes, " bytes, but --raw and --shape need ",
                           exact ? "" : "a multiple of ", needed);
  }
  if (!exact) *open = bytes / needed;
  return Dataset{Wrapped(dtype, std::move(shape), file)};
}

absl::StatusOr<Array> ToRaw(const Array& values, Dtype dtype, bool sound, int64_t& clipped) {
  const bool floats = values.dtype() == v1::DTYPE_FLOAT32 || values.dtype() == v1::DTYPE_FLOAT64;
  const std::optional<Pcm> pcm = Pcm::Of(dtype);
  if (!sound || !floats || !pcm) return ConvertTo(values, dtype, &clipped);
  ASSIGN_OR_RETURN(const Array levels, Array::Allocate(v1::DTYPE_FLOAT64, values.shape()));
  const double full = pcm->full;
  const double silence = pcm->silence;
  Dispatch(values.dtype(), [&]<typename T>() {
    std::ranges::transform(values.elements<T>(), levels.elements<double>().begin(), [&](T sample) {
      // Exactly 1 loses one step, which is no clipping to speak of.
      const double level = std::rint(static_cast<double>(sample) * full);
      return silence + (level == full ? full - 1 : level);
    });
  });
  return ConvertTo(levels, dtype, &clipped);
}

}  // namespace gpulane::client
