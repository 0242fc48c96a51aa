// Stands in for libcuda.so.1 on a host without a GPU, as far as the clients use that. It has two
// GPUs, whose memory is the host's. What a GPU would queue runs only once the context is waited
// for, so a missing wait shows as wrong data.
#include <cuda.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "base/mutex.h"

// NOLINTBEGIN(performance-no-int-to-ptr,readability-inconsistent-declaration-parameter-name)
namespace {

constexpr int kGpus = 2;

struct State {
  gpulane::Mutex mutex;
  std::vector<std::function<void()>> queued ABSL_GUARDED_BY(mutex);
  // The GPU of each allocation and mapping, by its first address.
  std::map<CUdeviceptr, int> gpus ABSL_GUARDED_BY(mutex);
};

State& TheState() {
  static State& state = *new State;
  return state;
}

// A context is the number of its GPU, plus 1.
thread_local std::vector<intptr_t> contexts;

void* Pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

CUresult Queue(std::function<void()> work) {
  if (contexts.empty()) return CUDA_ERROR_INVALID_CONTEXT;
  State& state = TheState();
  const gpulane::MutexLock lock(state.mutex);
  state.queued.push_back(std::move(work));
  return CUDA_SUCCESS;
}

CUresult Note(void* memory, CUdeviceptr* address) {
  if (contexts.empty()) return CUDA_ERROR_INVALID_CONTEXT;
  *address = reinterpret_cast<CUdeviceptr>(memory);
  State& state = TheState();
  const gpulane::MutexLock lock(state.mutex);
  state.gpus[*address] = static_cast<int>(contexts.back() - 1);
  return CUDA_SUCCESS;
}

void Forget(CUdeviceptr address) {
  State& state = TheState();
  const gpulane::MutexLock lock(state.mutex);
  state.gpus.erase(address);
}

// The parameter of the kernels in client/python/gpulane/_gpu/strided.py.
struct StridedCopy {
  struct Axis {
    int64_t length;
    int64_t to_step;
    int64_t from_step;
  };

  void Run(int64_t unit) const {
    for (int64_t index = 0; index < count; ++index) {
      char* into = to;
      const char* out_of = from;
      for (int64_t axis = 0, left = index; axis < rank; left /= axes[axis++].length) {
        into += left % axes[axis].length * axes[axis].to_step;
        out_of += left % axes[axis].length * axes[axis].from_step;
      }
      // A GPU would fault.
      if ((reinterpret_cast<intptr_t>(into) | reinterpret_cast<intptr_t>(out_of)) % unit != 0)
        std::abort();
      std::memcpy(into, out_of, unit);
    }
  }

  char* to;
  const char* from;
  int64_t count;
  int64_t rank;
  std::array<Axis, 9> axes;
};

}  // namespace

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }

CUresult cuGetErrorString(CUresult, const char** words) {
  *words = "the stand-in refuses";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = kGpus;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return ordinal >= 0 && ordinal < kGpus ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  std::memset(uuid->bytes, 0xA0 + device, sizeof uuid->bytes);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  *context = reinterpret_cast<CUcontext>(intptr_t{device} + 1);
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  contexts.push_back(reinterpret_cast<intptr_t>(context));
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext*) {
  if (contexts.empty()) return CUDA_ERROR_INVALID_CONTEXT;
  contexts.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  if (contexts.empty()) return CUDA_ERROR_INVALID_CONTEXT;
  State& state = TheState();
  const gpulane::MutexLock lock(state.mutex);
  for (const auto& work : std::exchange(state.queued, {})) work();
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the caller has it, as a number.
  return Note(std::aligned_alloc(256, (bytes + 255) / 256 * 256), address);
}

CUresult cuMemFree(CUdeviceptr address) {
  Forget(address);
  std::free(Pointer(address));
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute asked, CUdeviceptr address) {
  State& state = TheState();
  const gpulane::MutexLock lock(state.mutex);
  const auto after = state.gpus.upper_bound(address);
  if (asked != CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL || after == state.gpus.begin())
    return CUDA_ERROR_INVALID_VALUE;
  *static_cast<int*>(value) = std::prev(after)->second;
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return Queue([=] { std::memcpy(Pointer(to), Pointer(from), bytes); });
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  const auto* first = static_cast<const char*>(from);
  return Queue([to, staged = std::vector(first, first + bytes)] {
    std::memcpy(Pointer(to), staged.data(), staged.size());
  });
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  const CUresult waited = cuCtxSynchronize();
  if (waited == CUDA_SUCCESS) std::memcpy(to, Pointer(from), bytes);
  return waited;
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t bytes) {
  return Queue([=] { std::memset(Pointer(to), value, bytes); });
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* file,
                                        CUmemAllocationHandleType type) {
  *handle = dup(static_cast<int>(reinterpret_cast<intptr_t>(file)));
  return type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return close(static_cast<int>(handle)) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t bytes, size_t, CUdeviceptr,
                             unsigned long long) {  // NOLINT(google-runtime-int)
  return Note(mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), address);
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t, CUmemGenericAllocationHandle handle,
                  unsigned long long) {  // NOLINT(google-runtime-int)
  const void* mapped =
      mmap(Pointer(address), bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, static_cast<int>(handle), 0);
  return mapped != MAP_FAILED ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc* access,
                        size_t count) {
  const bool right = count == 1 && access->location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
                     access->location.id == contexts.back() - 1 &&
                     access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  return right && mprotect(Pointer(address), bytes, PROT_READ | PROT_WRITE) == 0
             ? CUDA_SUCCESS
             : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
  return mprotect(Pointer(address), bytes, PROT_NONE) == 0 ? CUDA_SUCCESS
                                                           : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
  Forget(address);
  return munmap(Pointer(address), bytes) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuModuleLoadData(CUmodule*, const void*) {
  return contexts.empty() ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}

// A function is the size of the units that it copies, which ends its name.
CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char* name) {
  *function = reinterpret_cast<CUfunction>(std::strtol(name + std::strlen("copy"), nullptr, 10));
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned, unsigned, unsigned, unsigned, unsigned,
                        unsigned, unsigned, CUstream, void** parameters, void**) {
  return Queue([copy = *static_cast<StridedCopy*>(parameters[0]), function] {
    copy.Run(reinterpret_cast<intptr_t>(function));
  });
}
// NOLINTEND(performance-no-int-to-ptr,readability-inconsistent-declaration-parameter-name)
