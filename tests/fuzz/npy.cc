// Any bytes as a .npy or .npz file.
#include "client/formats/array/npy.h"

#include <algorithm>
#include <string>

#include "absl/log/check.h"
#include "client/formats/array/npz.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace gpulane::client;  // NOLINT(google-build-using-namespace)
  const InputFile file{{new char[size], std::default_delete<char[]>()}, size};
  std::copy_n(data, size, file.data.get());
  if (const absl::StatusOr<Npz> npz = Npz::Open(file, {.max_bytes = 1 << 20}); npz.ok()) {
    const absl::Status status = npz->Read(npz->names().back()).status();
    CHECK(status.ok() || absl::IsInvalidArgument(status)) << status;
  }
  if (!file.view().starts_with(kNpyMagic)) return 0;
  const absl::StatusOr<Array> array = ReadNpy(file);
  CHECK(array.ok() || absl::IsInvalidArgument(array.status())) << array.status();
  if (!array.ok()) return 0;
  CHECK_LT(array->bytes().size(), size);
  // So that the sanitizer sees every element read.
  const std::string copy(array->bytes().begin(), array->bytes().end());
  CHECK_EQ(std::ssize(copy), *BytesFor(array->dtype(), array->shape()));
  return 0;
}
