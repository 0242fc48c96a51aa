#include "server/regions/region.h"

#include <fcntl.h>

#include <memory>
#include <utility>

#include "base/status_macros.h"
#include "gpu/device/cpu/shared_file.h"

namespace gpulane::server {

absl::StatusOr<Region> Region::OnHost(Runtime& runtime, int64_t bytes) {
  ASSIGN_OR_RETURN(ExportedMemory shared, CreateSharedFile(bytes));
  const std::shared_ptr<void> mapping = std::move(shared.buffer);
  Region region(std::move(shared.file), {std::static_pointer_cast<char>(mapping)}, bytes);
  ASSIGN_OR_RETURN(region.pin_, runtime.Pin(mapping.get(), bytes));
  return region;
}

absl::StatusOr<Region> Region::OnDevice(Runtime& runtime, const ExportRequest& request,
                                        absl::FunctionRef<bool()> abandoned) {
  ASSIGN_OR_RETURN(ExportedAllocation allocation, AllocateExported(runtime, request, abandoned));
  return Region(std::move(allocation.file), std::move(allocation.memory), request.bytes);
}

void Region::Revoke() && {
  if (memory_.exported) return;
  pin_.reset();
  memory_ = {};
  fallocate(descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, bytes_);
}

}  // namespace gpulane::server
