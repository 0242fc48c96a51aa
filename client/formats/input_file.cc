#include "client/formats/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/descriptor.h"
#include "base/status_macros.h"

namespace gpulane::client {

InputFile InputFile::In(const Array& buffer, size_t size) {
  const auto owner = std::make_shared<Array>(buffer);
  return {{owner, owner->bytes().data()}, size};
}

absl::StatusOr<InputFile> ReadInputFile(const std::string& path) {
  const Descriptor file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return InvalidArgument(std::strerror(errno));

  // One byte more than a regular file has, so that its end is seen without growing.
  struct stat facts = {};
  fstat(file.get(), &facts);
  ASSIGN_OR_RETURN(Array buffer, Array::Allocate(v1::DTYPE_UINT8,
                                                 {std::max<int64_t>(facts.st_size + 1, 1 << 16)}));
  size_t size = 0;
  while (true) {
    if (size == buffer.bytes().size()) {
      ASSIGN_OR_RETURN(Array larger, Array::Allocate(v1::DTYPE_UINT8, {2 * buffer.count()}));
      std::ranges::copy(buffer.bytes(), larger.bytes().begin());
      buffer = larger;
    }
    const std::span<char> rest = buffer.bytes().subspan(size);
    const ssize_t count = read(file.get(), rest.data(), rest.size());
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return InvalidArgument(std::strerror(errno));
    size += std::max<ssize_t>(count, 0);
  }
  return InputFile::In(buffer, size);
}

}  // namespace gpulane::client
