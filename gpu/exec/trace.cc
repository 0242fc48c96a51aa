#include "gpu/exec/trace.h"

#include <array>

#include "absl/strings/str_format.h"
#include "nvtx3/nvToolsExt.h"

namespace gpulane {
namespace {

// Null with no profiler attached.
nvtxDomainHandle_t Domain() {
  static const nvtxDomainHandle_t domain = nvtxDomainCreateA("gpulane");
  return domain;
}

}  // namespace

TraceRange::TraceRange(std::string_view what, uint64_t request) {
  if (Domain() == nullptr) return;
  std::array<char, 64> name;
  absl::SNPrintF(name.data(), name.size(), "%s %016x", what, request);
  const nvtxEventAttributes_t attributes{.version = NVTX_VERSION,
                                         .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                         .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                         .message = {.ascii = name.data()}};
  nvtxDomainRangePushEx(Domain(), &attributes);
}

TraceRange::~TraceRange() {
  if (Domain() != nullptr) nvtxDomainRangePop(Domain());
}

}  // namespace gpulane
