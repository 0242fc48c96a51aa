#include "gpu/device/cpu/shared_file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <utility>

namespace gpulane {

absl::StatusOr<ExportedMemory> CreateSharedFile(int64_t bytes) {
  Descriptor file(memfd_create("gpulane-region", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file) return absl::ErrnoToStatus(errno, "memfd_create");
  // With its pages there and its size sealed, no access to it can raise SIGBUS.
  if (fallocate(file.get(), 0, 0, bytes) != 0) return absl::ErrnoToStatus(errno, "fallocate");
  if (fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
    return absl::ErrnoToStatus(errno, "sealing");
  void* data =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file.get(), 0);
  if (data == MAP_FAILED) return absl::ErrnoToStatus(errno, "mmap");
  return ExportedMemory{Buffer(data, [bytes](void* mapped) { munmap(mapped, bytes); }),
                        std::move(file)};
}

}  // namespace gpulane
