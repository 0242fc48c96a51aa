#include "server/process/heap_trimmer.h"

#include <algorithm>

// tcmalloc's. Null with any other allocator.
extern "C" [[gnu::weak]] int MallocExtension_GetNumericProperty(const char* name, size_t* value);
extern "C" [[gnu::weak]] void MallocExtension_ReleaseToSystem(size_t bytes);

namespace gpulane::server {
namespace {

constexpr std::chrono::seconds kWhile{5};
// Every thread's large allocations wait meanwhile.
constexpr size_t kAtOnce = 4 << 20;

}  // namespace

void HeapTrimmer::Poll() {
  if (MallocExtension_ReleaseToSystem == nullptr) return;
  size_t free = 0;
  MallocExtension_GetNumericProperty("tcmalloc.pageheap_free_bytes", &free);
  least_free_ = std::min(least_free_, free);
  if (Clock::now() < since_ + kWhile) return;
  for (; least_free_ >= kAtOnce; least_free_ -= kAtOnce) MallocExtension_ReleaseToSystem(kAtOnce);
  *this = {};
}

}  // namespace gpulane::server
