// Plans with no kernels, which make or move stored arrays. So those wait their turn, use lanes and
// slots, and are cancelled as any job is.
#pragma once

#include <optional>
#include <utility>

#include "gpu/plan/plan.h"

namespace gpulane {

// Its one output is kept, with undefined elements.
inline Plan PlanToAllocate(const ArraySpec& spec) {
  return {.values = {{.spec = spec, .kept = true, .used = true}},
          .outputs = {{"array", 0}},
          .only_allocates = true};
}

// Fills `target` from `origin`, or else from its one input.
inline Plan PlanToUpload(int64_t bytes, ExternalMemory target,
                         std::optional<ExternalMemory> origin) {
  Plan plan;
  if (!origin) plan.inputs = {{"range", 0}};
  plan.values.push_back({.spec = {DType::kUint8, {bytes}},
                         .origin = std::move(origin),
                         .target = std::move(target),
                         .used = true});
  return plan;
}

// Its one output is what lies at `origin`.
inline Plan PlanToDownload(int64_t bytes, ExternalMemory origin) {
  return {.values = {{.spec = {DType::kUint8, {bytes}}, .origin = std::move(origin), .used = true}},
          .outputs = {{"range", 0}}};
}

}  // namespace gpulane
