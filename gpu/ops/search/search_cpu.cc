#include <algorithm>

#include "gpu/device/cpu/context.h"
#include "gpu/ops/search/search.h"

namespace gpulane {
namespace {

constexpr int kAtOnce = 64;

// Several values take each step together, with no branch, so that their loads overlap.
template <typename T>
void SearchSome(const Searcher<T>& search, int64_t first, int count) {
  OrderKey<T> keys[kAtOnce];
  for (int i = 0; i < count; ++i) keys[i] = ToOrderKey(search.values[first + i], false);
  int64_t places[kAtOnce] = {};
  // Each place is at most `left` short of the truth.
  for (int64_t left = search.length; left > 0; left /= 2) {
    const int64_t step = (left + 1) / 2;
    for (int i = 0; i < count; ++i) {
      const OrderKey<T> middle = ToOrderKey(search.sorted[places[i] + step - 1], false);
      places[i] += step * int{search.right ? middle <= keys[i] : middle < keys[i]};
    }
  }
  std::copy_n(places, count, search.places + first);
}

}  // namespace

absl::StatusOr<Method> Search::Choose(const CpuContext&, Operands operands) const {
  return MethodFor(operands);
}

absl::Status Search::Run(const CpuContext& cpu, const KernelArgs& args) const {
  return DispatchSearcher(args, [&](const auto& search) {
    const auto search_all = [&](int64_t first, int64_t end) {
      for (; first < end; first += kAtOnce)
        SearchSome(search, first, static_cast<int>(std::min<int64_t>(end - first, kAtOnce)));
    };
    cpu.ForEach({0, args.part.rows.size()}, search_all, CpuContext::kGrain / 16);
    return absl::OkStatus();
  });
}

}  // namespace gpulane
