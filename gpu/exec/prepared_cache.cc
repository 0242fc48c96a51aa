#include "gpu/exec/prepared_cache.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/byte_size.h"

namespace gpulane {
namespace {

// Jobs may hold as much again. Both fit in the room that a device leaves above its budget.
constexpr int64_t kMaxBytes = 64 * kMiB;
constexpr int64_t kBudgetShare = 32;

// Nothing unless kernel `index` prepares something that a later job could use.
std::optional<std::string> KeyOf(const Job& job, int index) {
  const Plan::Kernel& kernel = job.plan.kernels[index];
  if (job.placement.kernels[index].method.prepared_bytes == 0 || !job.request.placements ||
      !job.AllHaveShapes(kernel.operands))
    return std::nullopt;
  // A constant is part of its plan.
  const Plan::Value& operand = job.plan.values[kernel.operands[1]];
  const uint64_t identity = operand.origin ? operand.origin->identity : 0;
  if (!operand.constant && identity == 0) return std::nullopt;
  return absl::StrCat(job.request.placements->identity(), " ", index, " ", identity);
}

}  // namespace

PreparedCache::PreparedCache(Device& device)
    : device_(device), buffers_(std::min(kMaxBytes, device.info().memory_budget / kBudgetShare)) {}

void PreparedCache::Lend(Job& job) {
  for (int index = 0; index < std::ssize(job.plan.kernels); ++index) {
    std::optional<std::string> key = KeyOf(job, index);
    if (!key) continue;
    std::shared_ptr<const Buffer> memory = buffers_.Find(*key);
    const bool ready = memory != nullptr;
    if (!ready) memory = Allocate(job.placement.kernels[index].method.prepared_bytes);
    if (memory != nullptr) job.prepared[index] = {*std::move(key), std::move(memory), ready};
  }
}

void PreparedCache::Keep(const Job& job) {
  for (const auto& [index, prepared] : job.prepared) {
    const int64_t bytes = job.placement.kernels[index].method.prepared_bytes;
    if (prepared.ready) buffers_.Insert(prepared.key, prepared.memory, bytes);
  }
}

std::shared_ptr<const Buffer> PreparedCache::Allocate(int64_t bytes) {
  if (bytes >= buffers_.max_bytes()) return nullptr;
  const auto release = [this, bytes](const Buffer* buffer) {
    delete buffer;
    allocated_ -= bytes;
  };
  // Its deleter takes the bytes off the count on every path.
  std::shared_ptr<Buffer> buffer(new Buffer(), release);
  if (allocated_.fetch_add(bytes) + bytes > 2 * buffers_.max_bytes()) return nullptr;
  // The job does without, and meets whatever is wrong with the device by itself.
  absl::StatusOr<Buffer> memory = device_.Allocate(bytes);
  if (!memory.ok()) return nullptr;
  *buffer = *std::move(memory);
  return buffer;
}

}  // namespace gpulane
