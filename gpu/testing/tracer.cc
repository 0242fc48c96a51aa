// A profiler that only prints NVTX ranges. NVTX loads it if NVTX_INJECTION64_PATH names it.
#include <cstdio>

#define NVTX_NO_IMPL
#include "nvtx3/nvToolsExt.h"

namespace {

nvtxDomainHandle_t CreateDomain(const char* name) {
  return reinterpret_cast<nvtxDomainHandle_t>(const_cast<char*>(name));
}

int Push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t* range) {
  return std::fprintf(stderr, "nvtx push %s %s\n", reinterpret_cast<const char*>(domain),
                      range->message.ascii);
}

int Pop(nvtxDomainHandle_t) { return std::fprintf(stderr, "nvtx pop\n"); }

}  // namespace

extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t tables) {
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(tables(NVTX_ETID_CALLBACKS));
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  if (callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size) == 0) return 0;
  *table[NVTX_CBID_CORE2_DomainCreateA] = reinterpret_cast<NvtxFunctionPointer>(CreateDomain);
  *table[NVTX_CBID_CORE2_DomainRangePushEx] = reinterpret_cast<NvtxFunctionPointer>(Push);
  *table[NVTX_CBID_CORE2_DomainRangePop] = reinterpret_cast<NvtxFunctionPointer>(Pop);
  return 1;
}
