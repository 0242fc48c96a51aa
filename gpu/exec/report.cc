#include "gpu/exec/report.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace gpulane {

void Report::Add(const Report& later) {
  device = later.device;
  for (const auto time : {&Report::queue_ms, &Report::stage_in_ms, &Report::copy_in_ms,
                          &Report::kernel_ms, &Report::copy_out_ms, &Report::stage_out_ms}) {
    this->*time += later.*time;
  }
  bytes_in += later.bytes_in;
  bytes_out += later.bytes_out;
  for (size_t i = 0; i < steps.size(); ++i) {
    steps[i].kernel_ms += later.steps[i].kernel_ms;
    std::string& names = steps[i].algorithm;
    for (const std::string_view name :
         absl::StrSplit(later.steps[i].algorithm, '+', absl::SkipEmpty())) {
      const std::vector<std::string_view> known = absl::StrSplit(names, '+');
      if (std::ranges::count(known, name) == 0)
        absl::StrAppend(&names, names.empty() ? "" : "+", name);
    }
  }
  const size_t spans = std::min(later.timeline.size(), kMaxSpans - timeline.size());
  std::copy_n(later.timeline.begin(), spans, std::back_inserter(timeline));
}

}  // namespace gpulane
