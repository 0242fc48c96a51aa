#include "server/regions/region.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/status_macros.h"

namespace gpulane::server {

absl::StatusOr<std::unique_ptr<Region>> Region::Create(Runtime& runtime, int64_t bytes) {
  Descriptor file(memfd_create("gpulane-region", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file) return absl::ErrnoToStatus(errno, "memfd_create");
  std::unique_ptr<Region> region(new Region(std::move(file), bytes));
  // With its pages there and its size sealed, no access to it can raise SIGBUS.
  if (fallocate(region->descriptor(), 0, 0, bytes) != 0)
    return absl::ErrnoToStatus(errno, "fallocate");
  if (fcntl(region->descriptor(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return absl::ErrnoToStatus(errno, "sealing");
  }
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                    region->descriptor(), 0);
  if (data == MAP_FAILED) return absl::ErrnoToStatus(errno, "mmap");
  region->mapping_ = Buffer(data, [bytes](void* mapped) { munmap(mapped, bytes); });
  ASSIGN_OR_RETURN(region->pin_, runtime.Pin(data, bytes));
  return region;
}

void Region::Revoke() {
  pin_.reset();
  mapping_.reset();
  fallocate(descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, bytes_);
}

}  // namespace gpulane::server
