#include "client/formats/array/raw.h"

#include <algorithm>
#include <cmath>

#include "base/status_macros.h"
#include "client/formats/elements.h"
#include "client/formats/input_file.h"
#include "client/formats/sound/pcm.h"

namespace gpulane::client {

std::vector<std::pair<std::string, RawType>> RawType::All() {
  std::vector<std::pair<std::string, RawType>> all;
  all.reserve(2 * kEveryDtype.size());
  for (const Dtype dtype : kEveryDtype) all.emplace_back(NameOf(dtype), RawType{dtype});
  for (const Dtype dtype : kEveryDtype) {
    if (Pcm::Of(dtype)) all.emplace_back("complex-" + NameOf(dtype), RawType{dtype, true});
  }
  return all;
}

absl::StatusOr<Array> RawType::Decode(const std::shared_ptr<char>& data, Shape shape) const {
  const Array array = Array::Wrap(dtype, std::move(shape), data);
  if (const std::optional<Pcm> pcm = Pcm::Of(dtype); pcm && pairs) {
    ASSIGN_OR_RETURN(const Array parts,
                     pcm->ToFloats(Array::Wrap(dtype, {2 * array.count()}, data)));
    const bool singles = parts.dtype() == v1::DTYPE_FLOAT32;
    return Reinterpreted(parts, singles ? v1::DTYPE_COMPLEX64 : v1::DTYPE_COMPLEX128,
                         array.shape());
  }
  if (dtype == v1::DTYPE_BOOL)
    std::ranges::replace_if(array.bytes(), [](char byte) { return byte != 0; }, 1);
  return array.AsWidening(dtype == v1::DTYPE_FLOAT16);
}

absl::Status RawFormat::CheckSize(int64_t bytes) const {
  if (bytes % frame_bytes() == 0) return absl::OkStatus();
  return InvalidArgument("it ends ", bytes % frame_bytes(), " bytes into a frame of ",
                         frame_bytes(), "; check --raw and --channels");
}

absl::StatusOr<Dataset> ReadRaw(const std::string& path, const RawFormat& format) {
  ASSIGN_OR_RETURN(const InputFile file, ReadInputFile(path));
  const auto bytes = static_cast<int64_t>(file.size);
  RETURN_IF_ERROR(format.CheckSize(bytes));
  ASSIGN_OR_RETURN(const Array array,
                   format.type.Decode(file.data, format.ShapeOf(bytes / format.frame_bytes())));
  return Dataset{array};
}

absl::StatusOr<Dataset> ReadRaw(const std::string& path, RawType type, Shape shape) {
  ASSIGN_OR_RETURN(const InputFile file, ReadInputFile(path));
  const auto bytes = static_cast<int64_t>(file.size);
  if (std::ranges::count(shape, -1) > 1) return InvalidArgument("--shape may have only one -1");
  const auto open = std::ranges::find(shape, -1);
  const bool exact = open == shape.end();
  if (!exact) *open = 1;
  Shape stored = shape;
  if (type.pairs) stored.push_back(2);
  ASSIGN_OR_RETURN(const int64_t needed, BytesFor(type.dtype, stored));
  if (exact ? bytes != needed : needed == 0 || bytes % needed != 0) {
    return InvalidArgument("it has ", bytes, " bytes, but --raw and --shape need ",
                           exact ? "" : "a multiple of ", needed);
  }
  if (!exact) *open = bytes / needed;
  ASSIGN_OR_RETURN(const Array array, type.Decode(file.data, std::move(shape)));
  return Dataset{array};
}

absl::StatusOr<Array> ToRaw(const Array& values, RawType type, bool sound, int64_t& clipped) {
  const Dtype dtype = PartOf(type.dtype);
  if (values.Parts().dtype() == dtype) return values.Parts();
  ASSIGN_OR_RETURN(const Array parts, values.Parts().Widened());
  const bool floats = parts.dtype() == v1::DTYPE_FLOAT32 || parts.dtype() == v1::DTYPE_FLOAT64;
  const std::optional<Pcm> pcm = Pcm::Of(dtype);
  if (!(sound || type.pairs) || !floats || !pcm) return ConvertTo(parts, dtype, &clipped);
  ASSIGN_OR_RETURN(const Array levels, Array::Allocate(v1::DTYPE_FLOAT64, parts.shape()));
  const double full = pcm->full;
  const double silence = pcm->silence;
  Dispatch(parts.dtype(), [&]<typename T>() {
    std::ranges::transform(parts.elements<T>(), levels.elements<double>().begin(), [&](T sample) {
      // Exactly 1 loses one step, which is no clipping to speak of.
      const double level = std::rint(static_cast<double>(sample) * full);
      return silence + (level == full ? full - 1 : level);
    });
  });
  return ConvertTo(levels, dtype, &clipped);
}

}  // namespace gpulane::client
