#include "client/cli/design/band.h"

#include <vector>

#include "absl/strings/numbers.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "client/cli/files/every_input.h"

namespace gpulane::cli {

size_t CutoffsOf(std::string_view kind) {
  if (kind == "bandpass") return 2;
  return kind == "lowpass" || kind == "highpass" ? 1 : 0;
}

absl::StatusOr<Band> ParseBand(std::string_view kind, std::span<const std::string_view> hertz,
                               std::optional<double> sample_rate) {
  if (!sample_rate)
    return InvalidArgument(kind, " is in hertz, so the input must be sound or have --rate");
  const double nyquist = *sample_rate / 2;
  std::vector<double> edges = {0};
  for (const std::string_view word : hertz) {
    double cutoff = 0;
    const bool rises = absl::SimpleAtod(word, &cutoff) && cutoff / nyquist > edges.back();
    if (!rises || cutoff >= nyquist) {
      const absl::Status refusal =
          InvalidArgument(kind, " needs a frequency above ", edges.back() * nyquist, " and under ",
                          nyquist, " Hz, not ", Quote(word));
      return rises ? refusal : ForEveryInput(refusal);
    }
    edges.push_back(cutoff / nyquist);
  }
  edges.push_back(1);
  return kind == "lowpass" ? Band{0, edges[1]} : Band{edges[1], edges[2]};
}

}  // namespace gpulane::cli
