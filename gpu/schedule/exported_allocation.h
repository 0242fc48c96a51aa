// Device memory for another process to map. A job makes it, so it waits for room as jobs do, and
// counts against its owner's quota as a stored array does.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "gpu/schedule/runtime.h"

namespace gpulane {

struct ExportRequest {
  std::string owner;
  int device = 0;
  // A multiple of ExportedMemory::kGranule.
  int64_t bytes = 0;
};

struct ExportedAllocation {
  // It must not outlive the Runtime. Letting go of it last is slow.
  ExternalMemory memory;
  Descriptor file;
};

// Why there could be none now, or OK.
absl::Status CheckCanExport(const Runtime& runtime, const ExportRequest& request);

// Blocks until the job has run, or `abandoned`, which it asks now and then, is true.
absl::StatusOr<ExportedAllocation> AllocateExported(Runtime& runtime, const ExportRequest& request,
                                                    absl::FunctionRef<bool()> abandoned);

}  // namespace gpulane
