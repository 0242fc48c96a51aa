// The steps that give spectra: fft, stft, spectrogram and welch. Their defaults are those of the
// functions of those names in NumPy and SciPy.
#pragma once

#include <vector>

#include "client/cli/steps/draft.h"
#include "client/cli/steps/step_table.h"

namespace gpulane::cli {

// Their rows in the table of steps.
std::vector<StepKind> SpectrumSteps();

absl::Status CompleteFft(const StepArguments& step, const Draft& draft, v1::Fft& how);

// For the other three.
absl::Status CompleteSegments(const StepArguments& step, Draft& draft, v1::Segments& how);

}  // namespace gpulane::cli
