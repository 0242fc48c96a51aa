// Any bytes as a .npy file.
#include "client/formats/array/npy.h"

#include <algorithm>
#include <string>

#include "absl/log/check.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace gpulane::client;  // NOLINT(google-build-using-namespace)
  const InputFile file{{new char[size], std::default_delete<char[]>()}, size};
  std::copy_n(data, size, file.data.get());
  if (!file.view().starts_with(kNpyMagic)) return 0;
  const absl::StatusOr<Array> array = ReadNpy(file);
  CHECK(array.ok() || absl::IsInvalidArgument(array.status())) << array.status();
  if (!array.ok()) return 0;
  // float16 is widened.
  CHECK_LT(array->bytes().size(), size * (array->dtype() == gpulane::v1::DTYPE_FLOAT32 ? 2 : 1));
  // So that the sanitizer sees every element read.
  const std::string copy(array->bytes().begin(), array->bytes().end());
  CHECK_EQ(std::ssize(copy), *BytesFor(array->dtype(), array->shape()));
  return 0;
}
