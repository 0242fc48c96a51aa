#include "client/device/gpu.h"

#include <dlfcn.h>

#include <array>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "base/status_macros.h"

namespace gpulane::client {
namespace {

// From cuda.h, which a client does not need.
constexpr int kPosixFileDescriptor = 1;
constexpr uint64_t kNoFlags = 0;
struct Access {
  int location_type = 1;
  int device;
  int read_and_write = 3;
};

// Each argument has to have the size that the function declares.
template <typename... Arguments>
absl::Status Driver(const char* name, Arguments... arguments) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  void* const function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr)
    return absl::FailedPreconditionError("this process cannot load NVIDIA's driver, libcuda.so.1");
  const int error = reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
  if (error == 0) return absl::OkStatus();
  const char* words = nullptr;
  reinterpret_cast<int (*)(int, const char**)>(dlsym(library, "cuGetErrorString"))(error, &words);
  return absl::FailedPreconditionError(absl::StrCat(name, ": ", absl::NullSafeStringView(words)));
}

}  // namespace

template <typename Work>
absl::Status Gpu::InContext(Work work) const {
  RETURN_IF_ERROR(Driver("cuCtxPushCurrent_v2", context_));
  absl::Status status = work();
  void* popped = nullptr;
  status.Update(Driver("cuCtxPopCurrent_v2", &popped));
  return status;
}

absl::StatusOr<Gpu> Gpu::Find(std::string_view uuid) {
  const std::string digits = absl::StrReplaceAll(uuid, {{"GPU", ""}, {"-", ""}});
  int count = 0;
  RETURN_IF_ERROR(Driver("cuInit", 0U));
  RETURN_IF_ERROR(Driver("cuDeviceGetCount", &count));
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0;
    std::array<char, 16> own = {};
    RETURN_IF_ERROR(Driver("cuDeviceGet", &device, ordinal));
    RETURN_IF_ERROR(Driver("cuDeviceGetUuid_v2", own.data(), device));
    if (absl::BytesToHexString({own.data(), own.size()}) != digits) continue;
    // It is never released, since that could destroy the program's own allocations.
    void* context = nullptr;
    RETURN_IF_ERROR(Driver("cuDevicePrimaryCtxRetain", &context, device));
    return Gpu(device, context);
  }
  return absl::FailedPreconditionError(
      absl::StrCat("this process does not see the daemon's GPU, ", uuid));
}

absl::Status Gpu::Synchronize() const {
  return InContext([] { return Driver("cuCtxSynchronize"); });
}

absl::StatusOr<std::shared_ptr<char>> Gpu::Map(int file, int64_t bytes) const {
  std::shared_ptr<char> mapping;
  RETURN_IF_ERROR(InContext([&]() -> absl::Status {
    uint64_t handle = 0;
    RETURN_IF_ERROR(
        Driver("cuMemImportFromShareableHandle", &handle, intptr_t{file}, kPosixFileDescriptor));
    // The mapping keeps the memory.
    const absl::Cleanup release = [&] { Driver("cuMemRelease", handle).IgnoreError(); };
    char* address = nullptr;
    RETURN_IF_ERROR(Driver("cuMemAddressReserve", &address, bytes, size_t{0}, nullptr, kNoFlags));
    mapping.reset(address, [gpu = *this, bytes](char* mapped) {
      const auto unmap = [&] {
        absl::Status status = Driver("cuCtxSynchronize");
        status.Update(Driver("cuMemUnmap", mapped, bytes));
        status.Update(Driver("cuMemAddressFree", mapped, bytes));
        return status;
      };
      gpu.InContext(unmap).IgnoreError();
    });
    RETURN_IF_ERROR(Driver("cuMemMap", address, bytes, size_t{0}, handle, kNoFlags));
    const Access access{.device = device_};
    return Driver("cuMemSetAccess", address, bytes, &access, size_t{1});
  }));
  return mapping;
}

}  // namespace gpulane::client
