#include "client/cli/steps/spectrum_steps.h"

#include <cmath>
#include <numeric>

#include "base/status_macros.h"
#include "client/cli/design/fir.h"
#include "client/cli/design/windows.h"
#include "client/cli/files/every_input.h"
#include "client/cli/files/files.h"
#include "client/cli/operands/operand.h"
#include "client/cli/output/messages.h"
#include "client/cli/steps/axis_flags.h"

namespace gpulane::cli {
namespace {

constexpr int64_t kDefaultSegment = 256;

void AddFft(CLI::App& command, StepArguments& step) {
  v1::Fft& how = *step.message.mutable_fft();
  command.add_flag_callback("--inverse", [&] { how.set_inverse(true); }, "From spectrum to signal");
  command.add_flag_callback(
      "--real", [&] { how.set_real(true); },
      "The signal is real, so the spectrum has no negative frequencies");
  AddAxes(command, AxisHelp("the last; time; rows and columns; a table's rows"), step, how);
  AddParsed(command, "--length", "N[,N]", "Of the signal along each axis; cuts, or pads with zeros",
            [&](const std::string& text) { return ParseLengths(text, *how.mutable_lengths()); });
  AddChoice(command, "--norm", "Which direction is divided by the length [backward]",
            ChoicesOf<v1::Norm>(), [&](v1::Norm norm) { how.set_norm(norm); });
}

// `step.mask` and `how` have the defaults, and the help has `hop` as that of --hop.
void AddSegmentFlags(CLI::App& command, const std::string& hop, StepArguments& step,
                     v1::Segments& how) {
  AddInteger(command, "--segment", absl::StrCat("Samples in a segment [", kDefaultSegment, "]"), 1,
             [&](int length) { step.segment = length; });
  AddInteger(command, "--hop", "From one segment's start to the next's [" + hop + "]", 1,
             [&](int samples) { how.set_hop(samples); });
  command
      .add_option("--window", step.mask,
                  absl::StrCat("A file of weights, ", kWindowList, " [", step.mask, "]"))
      ->type_name("NAME");
  const char* detrend = how.detrend() == v1::DETREND_CONSTANT ? "constant" : "none";
  AddChoice(command, "--detrend", absl::StrCat("What to take out of each segment [", detrend, "]"),
            ChoicesOf<v1::Detrend>(), [&](v1::Detrend trend) { how.set_detrend(trend); });
  AddAxis(command, "the last; time; a table's rows", step, how);
}

void AddStft(CLI::App& command, StepArguments& step) {
  v1::Segments& how = *step.message.mutable_stft()->mutable_segments();
  step.mask = "hann";
  how.set_boundary(v1::BOUNDARY_ZERO);
  how.set_pad_end(true);
  AddSegmentFlags(command, "half a segment", step, how);
}

void AddSpectrogram(CLI::App& command, StepArguments& step) {
  step.message.mutable_stft()->set_power(true);
  v1::Segments& how = *step.message.mutable_stft()->mutable_segments();
  step.mask = "tukey:0.25";
  how.set_detrend(v1::DETREND_CONSTANT);
  AddSegmentFlags(command, "7/8 of a segment", step, how);
}

void AddWelch(CLI::App& command, StepArguments& step) {
  v1::Segments& how = *step.message.mutable_welch()->mutable_segments();
  step.mask = "hann";
  how.set_detrend(v1::DETREND_CONSTANT);
  AddSegmentFlags(command, "half a segment", step, how);
}

// None for a pipe, or for an axis that the daemon will refuse.
std::optional<int64_t> SignalLength(const Layout& read, const v1::Segments& how) {
  int axis = how.has_axis() ? how.axis() : -1;
  if (axis < 0) axis += read.rank;
  if (axis < 0 || axis >= std::ssize(read.shape) || read.shape[axis] <= 0) return std::nullopt;
  return read.shape[axis];
}

absl::StatusOr<int64_t> SegmentLength(const StepArguments& step, const Draft& draft,
                                      std::optional<int64_t> signal) {
  if (step.segment && *step.segment > kMaxTaps)
    return ForEveryInput(InvalidArgument("--segment is ", *step.segment, ", over ", kMaxTaps));
  if (step.segment) return *step.segment;
  if (!signal || *signal >= kDefaultSegment) return kDefaultSegment;
  WarnAbout(InputName(draft.arguments().input))(
      absl::StrCat("the signal has only ", *signal, " samples, so a segment has that many"));
  return *signal;
}

absl::StatusOr<Array> WeightsOf(const StepArguments& step, const Draft& draft,
                                std::optional<int64_t> signal) {
  if (const std::optional<absl::StatusOr<Window>> named = NamedWindow(step.mask)) {
    RETURN_IF_ERROR(ForEveryInput(Within("--window", named->status())));
    ASSIGN_OR_RETURN(const int64_t length, SegmentLength(step, draft, signal));
    return Array::Of(PeriodicWeights(**named, length));
  }
  ASSIGN_OR_RETURN(Array weights,
                   LoadNumbers(draft.arguments(), "--window", step.mask, kWindowList));
  if (weights.rank() != 1 || weights.count() != step.segment.value_or(weights.count())) {
    return ForEveryInput(InvalidArgument("--window needs one weight for each sample of a segment, ",
                                         "but it is ", weights.ToString()));
  }
  return weights;
}

// As SciPy's scalings: "density" for a power, and "spectrum" for an amplitude.
absl::StatusOr<double> ScaleOf(std::span<const double> weights, bool power, double sample_rate) {
  const double sum = power
                         ? std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0)
                         : std::abs(std::accumulate(weights.begin(), weights.end(), 0.0));
  if (sum > 0 && std::isfinite(sum)) return 1 / (power ? sum * sample_rate : sum);
  return ForEveryInput(InvalidArgument("--window cannot scale a spectrum, because its ",
                                       power ? "squares" : "weights", " add up to ", sum));
}

}  // namespace

std::vector<StepKind> SpectrumSteps() {
  return {
      {"fft", "The Fourier transform", "gpulane fft x.npy --real -o spectrum.npy", AddFft},
      {"stft", "The complex spectrum of each segment",
       "gpulane stft speech.wav --segment 512 -o spectra.npy", AddStft},
      {"spectrogram", "The power spectrum of each segment, or a picture of them",
       "gpulane spectrogram speech.wav -o speech.png", AddSpectrogram},
      {"welch", "The mean power spectrum of the segments",
       "gpulane welch speech.wav --segment 1024 -o density.csv", AddWelch},
  };
}

absl::Status CompleteFft(const StepArguments& step, const Draft& draft, v1::Fft& how) {
  if (!how.axes().empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<int> axes, draft.DefaultAxes(step));
  how.mutable_axes()->Assign(axes.begin(), axes.end());
  return absl::OkStatus();
}

absl::Status CompleteSegments(const StepArguments& step, Draft& draft, v1::Segments& how) {
  if (!how.has_axis()) {
    if (draft.image())
      return InvalidArgument(step.name, " needs --axis y for the rows or --axis x for the columns");
    ASSIGN_OR_RETURN(const std::vector<int> axes, draft.DefaultAxes(step));
    if (!axes.empty()) how.set_axis(axes[0]);
  }
  const std::optional<int64_t> signal = SignalLength(draft.read(), how);
  ASSIGN_OR_RETURN(const Array weights, WeightsOf(step, draft, signal));
  const int64_t length = weights.count();
  if (signal && length > *signal)
    return InvalidArgument("a segment has ", length, " samples, but the signal only ", *signal);

  const bool spectrogram = step.message.stft().power();
  if (spectrogram && !how.has_hop()) how.set_hop(length - length / 8);
  ASSIGN_OR_RETURN(const double scale, ScaleOf(weights.elements<const double>(),
                                               spectrogram || step.message.has_welch(),
                                               draft.sample_rate().value_or(1)));
  how.set_scale(scale);
  draft.Attach({weights.AsWeak()}, *how.mutable_window());
  return absl::OkStatus();
}

}  // namespace gpulane::cli
