#include "client/cli/steps/signal_steps.h"

#include <cmath>
#include <numeric>

#include "base/status_macros.h"
#include "client/cli/design/butterworth.h"
#include "client/cli/design/fir.h"
#include "client/cli/files/every_input.h"
#include "client/cli/operands/operand.h"
#include "client/cli/steps/axis_flags.h"

namespace gpulane::cli {
namespace {

constexpr int64_t kSectionLength = 6;
constexpr const char* kDefaultAxis = "the last; time; rows and then columns; a table's rows";

void AddResample(CLI::App& command, StepArguments& step) {
  v1::Resample& how = *step.message.mutable_resample();
  how.set_mode(v1::MODE_SAME);
  AddInteger(command, "--up", "Multiply the rate by this [1]", 1, [&](int up) { how.set_up(up); });
  AddInteger(command, "--down", "Divide the rate by this [1]", 1,
             [&](int down) { how.set_down(down); });
  AddInteger(command, "--to", "In place of those, the new rate", 1,
             [&](int rate) { step.new_rate = rate; })
      ->type_name("HZ")
      ->excludes("--up", "--down");
  command
      .add_option("--taps", step.mask,
                  "The filter, as convolve's --mask, at the rate times --up [resample_poly's]")
      ->type_name("MASK");
  const std::vector<std::pair<std::string, v1::Mode>> modes = {
      {"same", v1::MODE_SAME}, {"full", v1::MODE_FULL}, {"causal", v1::MODE_CAUSAL}};
  AddChoice(command, "--mode", "Which outputs to keep [same]", modes,
            [&](v1::Mode mode) { how.set_mode(mode); });
  AddBoundary(command, "zero; reflect for images", how);
  AddAxis(command, kDefaultAxis, step, how);
}

void AddIir(CLI::App& command, StepArguments& step) {
  v1::Iir& how = *step.message.mutable_iir();
  command.add_option("--sos", step.mask, "Second-order sections, each a row of b0,b1,b2,a0,a1,a2")
      ->type_name("FILE");
  command.add_option("--design", step.design, absl::StrCat("In place of those, ", kDesignUsage))
      ->type_name("DESIGN")
      ->excludes("--sos");
  command.add_flag_callback(
      "--zero-phase", [&] { how.set_zero_phase(true); }, "Filter forwards and then backwards");
  AddAxis(command, kDefaultAxis, step, how);
}

// With no --axis, the operation that `field` gives runs along each default axis in turn.
template <typename Message>
absl::Status AlongDefaultAxes(const StepArguments& step, Draft& draft, v1::Step& message,
                              Message* (v1::Step::*field)()) {
  Message& how = *(message.*field)();
  if (how.has_axis()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<int> axes, draft.DefaultAxes(step));
  for (const int axis : axes) {
    if (how.has_axis()) draft.RunBefore(message);
    how.set_axis(axis);
  }
  return absl::OkStatus();
}

absl::Status SetRatioTo(int new_rate, const Draft& draft, v1::Resample& how) {
  const std::optional<double> rate = draft.sample_rate();
  if (!rate) return InvalidArgument("--to is in hertz, so the input must be sound or have --rate");
  if (draft.sound() && how.axis() != 0 && how.axis() != -draft.read().rank)
    return InvalidArgument("--to is in hertz, so it runs along time, which is --axis 0");
  if (*rate != std::floor(*rate) || *rate > std::numeric_limits<int>::max()) {
    return InvalidArgument("--to needs a whole rate to start from, but earlier steps made it ",
                           *rate, " Hz; give --up and --down");
  }
  how.set_up(new_rate);
  how.set_down(static_cast<int64_t>(*rate));
  return absl::OkStatus();
}

absl::Status SetRatio(const StepArguments& step, const Draft& draft, v1::Resample& how) {
  if (step.new_rate) RETURN_IF_ERROR(SetRatioTo(*step.new_rate, draft, how));
  if (!how.has_up() && !how.has_down())
    return ForEveryInput(InvalidArgument("resample needs --to, --up or --down"));
  const int64_t up = how.has_up() ? how.up() : 1;
  const int64_t down = how.has_down() ? how.down() : 1;
  // Taps that are given were made for the factors that are given.
  const int64_t common = step.mask.empty() || step.new_rate ? std::gcd(up, down) : 1;
  how.set_up(up / common);
  how.set_down(down / common);
  return absl::OkStatus();
}

absl::Status SetTaps(const StepArguments& step, Draft& draft, v1::Resample& how) {
  if (step.mask.empty()) {
    ASSIGN_OR_RETURN(std::vector<double> taps, ResamplingTaps(how.up(), how.down()));
    draft.Attach({Array::Of(std::move(taps)).AsWeak()}, *how.mutable_taps());
  } else if (draft.IsName(step.mask)) {
    how.mutable_taps()->set_ref(step.mask);
  } else {
    std::optional<double> high_rate = draft.sample_rate();
    if (high_rate) *high_rate *= static_cast<double>(how.up());
    ASSIGN_OR_RETURN(const Dataset taps,
                     LoadMask(draft.arguments(), "--taps", step.mask, high_rate));
    draft.Attach(taps, *how.mutable_taps());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<double>> SectionsOf(const StepArguments& step, const Draft& draft) {
  if (!step.design.empty())
    return Within("--design", DesignSections(step.design, draft.sample_rate()));
  if (step.mask.empty()) return ForEveryInput(InvalidArgument("iir needs --sos or --design"));
  ASSIGN_OR_RETURN(const Array rows,
                   LoadNumbers(draft.arguments(), "--sos", step.mask, "or rows of six numbers"));
  if (rows.count() == 0 || rows.rank() == 0 || rows.rank() > 2 ||
      rows.shape().back() != kSectionLength) {
    return ForEveryInput(
        InvalidArgument("--sos needs rows of b0,b1,b2,a0,a1,a2, but it is ", rows.ToString()));
  }
  const std::span<const double> numbers = rows.elements<const double>();
  return std::vector<double>(numbers.begin(), numbers.end());
}

}  // namespace

std::vector<StepKind> SignalSteps() {
  return {
      {"resample", "Change the sample rate", "gpulane resample speech.wav --to 48000 -o out.wav",
       AddResample},
      {"iir", "A recursive filter",
       "gpulane iir speech.wav --design butter:4:highpass:80 -o out.wav", AddIir},
  };
}

absl::Status CompleteResample(const StepArguments& step, Draft& draft, v1::Step& message) {
  v1::Resample& how = *message.mutable_resample();
  if (draft.image() && how.boundary() == v1::BOUNDARY_UNSPECIFIED)
    how.set_boundary(v1::BOUNDARY_REFLECT);
  RETURN_IF_ERROR(SetRatio(step, draft, how));
  RETURN_IF_ERROR(SetTaps(step, draft, how));
  return AlongDefaultAxes(step, draft, message, &v1::Step::mutable_resample);
}

absl::Status CompleteIir(const StepArguments& step, Draft& draft, v1::Step& message) {
  ASSIGN_OR_RETURN(const std::vector<double> sections, SectionsOf(step, draft));
  message.mutable_iir()->mutable_sos()->Assign(sections.begin(), sections.end());
  return AlongDefaultAxes(step, draft, message, &v1::Step::mutable_iir);
}

}  // namespace gpulane::cli
