#include <algorithm>

#include "gpu/device/cpu/context.h"
#include "gpu/ops/search/search.h"

namespace gpulane {
namespace {

constexpr int kAtOnce = 64;

// For keys whose places are from `least` to `most`. They take each step together, with no branch,
// so that their loads overlap.
template <typename T>
void Bisect(const Searcher<T>& search, const OrderKey<T>* keys, int count, int64_t least,
            int64_t most, int64_t* places) {
  std::fill_n(places, count, least);
  // Each place is at most `left` short of the truth.
  for (int64_t left = most - least; left > 0; left /= 2) {
    const int64_t step = (left + 1) / 2;
    for (int i = 0; i < count; ++i) {
      const OrderKey<T> middle = ToOrderKey(search.sorted[places[i] + step - 1], false);
      places[i] += step * int{search.right ? middle <= keys[i] : middle < keys[i]};
    }
  }
}

template <typename T>
void SearchSome(const Searcher<T>& search, int64_t first, int count) {
  OrderKey<T> keys[kAtOnce];
  for (int i = 0; i < count; ++i) keys[i] = ToOrderKey(search.values[first + i], false);
  // Values that ascend lie between the places of the first and the last.
  int64_t bounds[] = {0, search.length};
  if (std::is_sorted(keys, keys + count)) {
    const OrderKey<T> ends[] = {keys[0], keys[count - 1]};
    Bisect(search, ends, 2, 0, search.length, bounds);
  }
  int64_t places[kAtOnce];
  Bisect(search, keys, count, bounds[0], bounds[1], places);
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
