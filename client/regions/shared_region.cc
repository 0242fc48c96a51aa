#include "client/regions/shared_region.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <functional>

#include "base/status_macros.h"

namespace gpulane::client {

absl::StatusOr<std::shared_ptr<SharedRegion>> SharedRegion::Fetch(
    const v1::OpenRegionResponse& offer, int64_t bytes, absl::Time deadline,
    LocalSocket::InChild in_child) {
  ASSIGN_OR_RETURN(LocalSocket connection,
                   LocalSocket::Connect(offer.socket(), offer.ticket(), in_child));
  ASSIGN_OR_RETURN(const Descriptor file, connection.ReceiveDescriptor(deadline));
  struct stat facts = {};
  if (fstat(file.get(), &facts) != 0 || facts.st_size != bytes)
    return absl::DataLossError("the region has another size");
  void* data =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file.get(), 0);
  if (data == MAP_FAILED) return absl::ErrnoToStatus(errno, "mapping the region");
  return std::make_shared<SharedRegion>(offer.region(), std::move(connection),
                                        std::span(static_cast<char*>(data), bytes));
}

SharedRegion::~SharedRegion() { munmap(memory_.data(), memory_.size()); }

bool SharedRegion::Alive() const { return !connection_.Readable(absl::InfinitePast()); }

bool SharedRegion::Holds(std::span<const char> bytes) const {
  const std::less_equal<> before;
  return before(memory_.data(), bytes.data()) &&
         before(bytes.data() + bytes.size(), memory_.data() + memory_.size());
}

v1::RegionSpan SharedRegion::SpanOf(std::span<const char> bytes) const {
  v1::RegionSpan span;
  span.set_region(name_);
  span.set_offset(bytes.data() - memory_.data());
  span.set_length(std::ssize(bytes));
  return span;
}

}  // namespace gpulane::client
