#include "server/codec/plan_cache.h"

#include <utility>

namespace gpulane::server {
namespace {

constexpr size_t kMaxKeyBytes = 256 * kKiB;
// About what a plan and a placement hold for each value and each kernel.
constexpr int64_t kValueBytes = 256;
constexpr int64_t kKernelBytes = 1024;

// Each part is of a fixed size or follows its own, so no two requests have the same key.
class Key {
 public:
  void Add(int64_t number) { text.append(reinterpret_cast<const char*>(&number), sizeof number); }

  void Add(std::string_view word) {
    Add(std::ssize(word));
    text.append(word);
  }

  template <typename List>
  void AddAll(const List& list) {
    Add(std::ssize(list));
    for (const auto& each : list) Add(each);
  }

  // Placement asks where memory is and, if it is exported, how it is aligned.
  void Add(const ExternalMemory& memory) {
    const auto address = reinterpret_cast<intptr_t>(memory.address.get());
    Add(memory.device);
    Add(memory.exported ? address % kAlignment : -1);
  }

  std::string text;
};

}  // namespace

std::optional<std::string> PlanCache::KeyOf(const v1::RunRequest& request,
                                            std::span<const DecodedArray> inputs,
                                            const ExternalMemory& output_place,
                                            std::string_view owner) {
  Key key;
  key.Add(owner);
  key.Add(request.inputs_size());
  for (int i = 0; i < request.inputs_size(); ++i) {
    const DecodedArray& input = inputs[i];
    key.Add(request.inputs(i).name());
    key.Add(static_cast<int64_t>(input.spec.dtype));
    key.AddAll(input.spec.shape);
    key.Add(input.weak ? 1 : 0);
    key.Add(input.widen ? 1 : 0);
    key.Add(input.origin ? 1 : 0);
    if (input.origin) key.Add(*input.origin);
    key.Add(input.constant ? std::string(input.elements) : "");
  }
  key.AddAll(request.outputs());
  // A host region is nothing to the plan.
  key.Add(output_place.exported ? 1 : 0);
  if (output_place.exported) {
    key.Add(output_place);
    key.Add(request.options().output_region().length());
  }
  key.Add(request.options().has_store() ? 1 : 0);
  key.AddAll(request.options().store().names());
  for (const v1::Step& step : request.steps()) {
    const size_t bytes = step.ByteSizeLong();
    if (key.text.size() + bytes > kMaxKeyBytes) return std::nullopt;
    key.Add(static_cast<int64_t>(bytes));
    step.AppendToString(&key.text);
  }
  return std::move(key.text);
}

void PlanCache::Insert(std::string key, CachedPlan cached) {
  int64_t bytes = std::ssize(cached.plan.kernels) * kKernelBytes;
  for (const Plan::Value& value : cached.plan.values)
    bytes += kValueBytes + (value.constant ? value.spec.bytes() : 0);
  plans_.Insert(std::move(key), std::make_shared<CachedPlan>(std::move(cached)), bytes);
}

}  // namespace gpulane::server
