// Any bytes as the steps of `gpulane run`, with the presets that those name.
#include "client/cli/steps/chain.h"

#include <algorithm>

#include "absl/log/check.h"
#include "client/cli/operands/presets.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const auto steps = gpulane::cli::ParseChain(text);
  CHECK(steps.ok() || absl::IsInvalidArgument(steps.status())) << steps.status();
  if (!steps.ok()) return 0;
  CHECK_LE(std::ssize(*steps), std::ranges::count(text, '|') + 1);
  for (const gpulane::cli::StepArguments& step : *steps) {
    CHECK(step.message.operation_case() != gpulane::v1::Step::OPERATION_NOT_SET) << step.name;
    const auto mask = gpulane::cli::Preset(step.mask, 8000);
    if (mask && mask->ok()) CHECK_GT((*mask)->count(), 0);
  }
  return 0;
}
