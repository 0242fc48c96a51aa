#include "gpu/device/cpu/cpu_device.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/byte_size.h"
#include "base/huge_pages.h"
#include "base/reason.h"
#include "base/status_macros.h"
#include "gpu/array/host_device.h"
#include "gpu/device/cpu/cpu_lane.h"
#include "gpu/device/cpu/shared_file.h"

namespace gpulane {
namespace {

std::string ProcessorName() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    if (line.starts_with("model name")) {
      return std::string(absl::StripAsciiWhitespace(line.substr(line.find(':') + 1)));
    }
  }
  return "CPU";
}

absl::StatusOr<void*> AllocateAligned(int64_t bytes) {
  void* memory = AllocateOnHugePages(bytes, kAlignment);
  if (memory == nullptr) {
    return Unavailable(kOutOfMemory, absl::StrCat("the host cannot spare ", FormatBytes(bytes)));
  }
  return memory;
}

class CpuDevice final : public Device {
 public:
  CpuDevice(int index, int64_t memory_budget)
      : pool_(AvailableCores()),
        info_{.kind = "cpu",
              .index = index,
              .name = ProcessorName(),
              .multiprocessors = pool_.threads(),
              .memory_bytes = HostMemoryBytes(),
              .concurrent_kernels = true,
              .memory_budget = memory_budget} {}

  const DeviceInfo& info() const override { return info_; }

  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    ASSIGN_OR_RETURN(void* const memory, AllocateAligned(bytes));
    return Counted(Buffer(memory, std::free), bytes, held_);
  }

  absl::StatusOr<ExportedMemory> AllocateExported(int64_t bytes) override {
    ASSIGN_OR_RETURN(ExportedMemory memory, CreateSharedFile(bytes));
    memory.buffer = Counted(std::move(memory.buffer), bytes, held_);
    return memory;
  }

  int64_t HeldBytes() const override { return held_; }

  // It keeps none.
  void ReleaseUnused() override {}

  absl::Status Check() const override { return absl::OkStatus(); }

  absl::StatusOr<Buffer> AllocatePinned(int64_t bytes) override {
    ASSIGN_OR_RETURN(void* const memory, AllocateAligned(bytes));
    return Buffer(memory, std::free);
  }

  absl::StatusOr<Buffer> Pin(void*, int64_t) override { return Buffer(); }

  absl::StatusOr<std::unique_ptr<Lane>> NewLane() override { return NewCpuLane(context_); }

  absl::StatusOr<Method> Choose(const Op& op, Operands operands) const override {
    return op.Choose(context_, operands);
  }

 private:
  ThreadPool pool_;
  const CpuContext context_{pool_};
  const DeviceInfo info_;
  std::atomic<int64_t> held_ = 0;
};

}  // namespace

std::unique_ptr<Device> NewCpuDevice(int index, int64_t memory_budget) {
  return std::make_unique<CpuDevice>(index, memory_budget);
}

int64_t HostMemoryBytes() {
  const int64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  int64_t limit = 0;
  return std::ifstream("/sys/fs/cgroup/memory.max") >> limit ? std::min(physical, limit) : physical;
}

}  // namespace gpulane
