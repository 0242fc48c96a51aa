#include "client/cli/steps/window_steps.h"

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/cli/files/every_input.h"
#include "client/cli/layout/named_axes.h"
#include "client/cli/operands/footprint.h"
#include "client/cli/operands/operand.h"
#include "client/cli/operands/presets.h"
#include "client/cli/output/messages.h"
#include "client/cli/steps/axis_flags.h"
#include "client/formats/elements.h"
#include "client/formats/image/pixels.h"

namespace gpulane::cli {
namespace {

void AddOrigin(CLI::App& command, auto& how) {
  AddParsed(command, "--origin", "N[,N]", "Shift the window, as scipy.ndimage does [0]",
            [&](const std::string& text) { return ParseIntegers(text, *how.mutable_origins()); });
}

void AddConvolve(CLI::App& command, StepArguments& step) {
  v1::Convolve& how = *step.message.mutable_convolve();
  command
      .add_option("--mask", step.mask,
                  absl::StrCat("A file, 1,2,1 or '1,0;0,-1', ", kPresetList,
                               "; gaussian:1,2,2 has a sigma for each axis"))
      ->required()
      ->type_name("MASK");
  AddChoice(command, "--mode", "Which outputs to keep [same]", ChoicesOf<v1::Mode>(),
            [&](v1::Mode mode) { how.set_mode(mode); });
  AddBoundary(command, "zero; reflect for images", how);
  AddOrigin(command, how);
  command.add_flag_callback(
      "--correlate", [&] { how.set_correlate(true); }, "Use the mask reversed and conjugated");
  command.add_flag_callback(
      "--skip-zeros", [&] { how.set_skip_zeros(true); },
      "A NaN or an infinity under a zero of the mask has no effect");
  AddAxes(command,
          "From 0, or such as z,y,x; a 1-D mask runs along each [the last; time; rows and columns]",
          step, how);
  command
      .add_option("--algorithm", *how.mutable_algorithm(),
                  "auto, separable or fft; basic, tiled, cached, texture or register on a GPU; "
                  "direct on the CPU")
      ->type_name("NAME");
}

void AddWindowFlags(CLI::App& command, StepArguments& step) {
  v1::RankFilter& how = *step.message.mutable_rank_filter();
  CLI::Option* size =
      AddParsed(command, "--size", "N[,N]", "The window's length, or one for each axis",
                [&](const std::string& text) { return ParseLengths(text, *how.mutable_sizes()); });
  command
      .add_option("--footprint", step.mask,
                  absl::StrCat("In place of a box: a file, '0,1,0;1,1,1;0,1,0', ", kFootprintList))
      ->type_name("FOOTPRINT")
      ->excludes(size);
  AddBoundary(command, "reflect", how);
  AddOrigin(command, how);
  AddAxes(command, AxisHelp("all; time; rows and columns; a table's rows"), step, how);
}

template <v1::Reduction kOp>
void AddFilterOf(CLI::App& command, StepArguments& step) {
  step.message.mutable_rank_filter()->set_op(kOp);
  AddWindowFlags(command, step);
}

void AddRankFilter(CLI::App& command, StepArguments& step) {
  v1::RankFilter& how = *step.message.mutable_rank_filter();
  AddInteger(command, "--rank", "0 is the least of the window, and -1 the greatest",
             std::numeric_limits<int>::min(), [&](int rank) { how.set_rank(rank); })
      ->required();
  AddWindowFlags(command, step);
}

// The axis that makes a volume of the image that the step reads.
absl::StatusOr<int> DepthAxis(const Draft& draft, std::string_view window) {
  const Layout& read = draft.read();
  if (read.pages == 1 && !read.axes.starts_with(kMergedAxis)) return 0;
  if (read.pages == 0) {
    return InvalidArgument(window,
                           " has 3 axes, but the image is no stack; --axis can name its channels");
  }
  return InvalidArgument(window, " has 3 axes, but the pages run over several; name the three, as ",
                         "in --axis z,y,x");
}

// The default axes of `window`, which has `rank` of its own, or fits any if that is empty.
absl::Status AddDefaultAxes(const StepArguments& step, const Draft& draft, std::string_view window,
                            std::optional<int> rank, google::protobuf::RepeatedField<int>& axes) {
  ASSIGN_OR_RETURN(const std::vector<int> usual, draft.DefaultAxes(step));
  if (!rank || rank == std::ssize(usual)) {
    axes.Add(usual.begin(), usual.end());
    return absl::OkStatus();
  }
  // The daemon takes the last ones.
  if (!draft.sound() && !draft.image()) return absl::OkStatus();
  if (draft.sound() || rank != 3) {
    return InvalidArgument(window, " has ", *rank, rank == 1 ? " axis" : " axes", ", but ",
                           draft.sound() ? "sound has only time" : "an image has rows and columns",
                           "; give --axis");
  }
  ASSIGN_OR_RETURN(const int depth, DepthAxis(draft, window));
  axes.Add(depth);
  axes.Add(usual.begin(), usual.end());
  return absl::OkStatus();
}

// A mask that is sound is an impulse response, with one mask for each channel.
absl::Status ApplyImpulseResponse(const Array& mask, int mask_rate, Draft& draft,
                                  v1::Step& message) {
  v1::Convolve& how = *message.mutable_convolve();
  if (const std::optional<double> rate = draft.sample_rate(); rate && *rate != mask_rate) {
    return InvalidArgument("the mask has ", mask_rate, " samples a second but the input has ",
                           absl::StrFormat("%.10g", *rate), "; resample one of them first");
  }
  if (how.mode() == v1::MODE_UNSPECIFIED) how.set_mode(v1::MODE_FULL);
  if (how.axes().empty()) how.add_axes(0);
  if (mask.rank() == 1) return absl::OkStatus();
  how.set_channel_axis(-1);
  if (draft.read().rank != 1) return absl::OkStatus();

  const Dataset& input = draft.input();
  const int64_t channels = mask.shape()[1];
  const bool reads_input =
      message.input().empty() ? draft.request().steps.empty() : message.input() == kInputName;
  if (!reads_input || !input.handle.empty()) {
    return InvalidArgument("one channel can take on the mask's ", channels,
                           " only in a step that reads the input from a file");
  }
  Say("the input has one channel and the mask ", channels, ", so the result has ", channels);
  const Array column = input.array.Reshaped({input.array.count(), 1});
  ASSIGN_OR_RETURN(const Array widened, Take(column, 1, std::vector<int64_t>(channels)));
  draft.ReadWidened(widened, message);
  return absl::OkStatus();
}

// Makes `field` refer to the mask that `text` gives, and tells its rank. That of an impulse
// response is 0, since it settles its own axes.
absl::StatusOr<int> ReferToMask(const std::string& text, Draft& draft, v1::Step& message,
                                v1::Array& field) {
  if (draft.IsName(text)) {
    field.set_ref(text);
    return draft.LayoutOf(text).rank;
  }
  ASSIGN_OR_RETURN(Dataset mask, LoadMask(draft.arguments(), "--mask", text, draft.sample_rate()));
  if (mask.audio)
    RETURN_IF_ERROR(ApplyImpulseResponse(mask.array, mask.audio->sample_rate, draft, message));
  if (draft.sound() && message.convolve().axes().empty() && mask.array.rank() != 1)
    return InvalidArgument("the mask is ", mask.array.ToString(), ", but sound needs a 1-D mask");
  // Samples and pixels are rounded far more coarsely than float32, which has the fastest kernels.
  const Format output = draft.output();
  if (IsSound(output) || (IsImage(output) && SizeOf(SampleType(draft.input(), output)) <= 2))
    mask.array = mask.array.AsWeak();
  draft.Attach(mask, field);
  return mask.audio ? 0 : mask.array.rank();
}

// Makes a 1-D mask run along each axis in turn. Where it can, it does without `factors`, which a
// daemon of 0.1 lacks: the last two axes then make one separable step.
void RunAlongEachAxis(Draft& draft, v1::Step& message) {
  v1::Convolve& how = *message.mutable_convolve();
  if (how.origins_size() > 1) {
    for (int i = 0; i < how.axes_size(); ++i) *how.add_factors() = how.mask();
    if (!how.factors().empty()) how.clear_mask();
    return;
  }
  while (how.axes_size() > 2) {
    draft.RunBefore(message).mutable_convolve()->mutable_axes()->Truncate(1);
    how.mutable_axes()->erase(how.axes().begin());
  }
  if (how.axes_size() == 2) *how.mutable_second_mask() = how.mask();
}

}  // namespace

std::vector<StepKind> WindowSteps() {
  return {
      {"convolve", "Filter a signal, an image or a volume",
       "gpulane convolve photo.png --mask gaussian:2 -o soft.png", AddConvolve},
      {"median-filter", "The median of the window around each element",
       "gpulane median-filter photo.png --size 3 -o clean.png", AddFilterOf<v1::REDUCTION_MEDIAN>},
      {"min-filter", "The least of the window around each element",
       "gpulane min-filter photo.png --footprint disk:2 -o eroded.png",
       AddFilterOf<v1::REDUCTION_MIN>},
      {"max-filter", "The greatest of the window around each element",
       "gpulane max-filter photo.png --size 3,7 -o dilated.png", AddFilterOf<v1::REDUCTION_MAX>},
      {"rank-filter", "The element of some rank in the window around each",
       "gpulane rank-filter x.npy --rank 1 --size 5", AddRankFilter},
  };
}

absl::Status CompleteConvolve(const StepArguments& step, Draft& draft, v1::Step& message) {
  v1::Convolve& how = *message.mutable_convolve();
  if (draft.image() && how.boundary() == v1::BOUNDARY_UNSPECIFIED)
    how.set_boundary(v1::BOUNDARY_REFLECT);
  const std::vector<std::string> factors = FactorsOf(step.mask);
  int rank = static_cast<int>(factors.size());
  for (const std::string& factor : factors)
    RETURN_IF_ERROR(ReferToMask(factor, draft, message, *how.add_factors()).status());
  if (factors.empty()) {
    ASSIGN_OR_RETURN(rank, ReferToMask(step.mask, draft, message, *how.mutable_mask()));
  }
  // A table has no default here, as in 0.1.
  if (how.axes().empty() && !draft.table()) {
    RETURN_IF_ERROR(AddDefaultAxes(step, draft, "the mask",
                                   rank > 1 ? std::optional(rank) : std::nullopt,
                                   *how.mutable_axes()));
  }
  if (rank == 1) RunAlongEachAxis(draft, message);
  return absl::OkStatus();
}

absl::Status CompleteRankFilter(const StepArguments& step, const Draft& draft,
                                v1::RankFilter& how) {
  const bool box = step.mask.empty();
  if (box && how.sizes().empty())
    return ForEveryInput(InvalidArgument(step.name, " needs --size or --footprint"));
  if (!box) {
    ASSIGN_OR_RETURN(const Array footprint, LoadFootprint(draft.arguments(), step.mask));
    const std::span<const bool> members = footprint.elements<const bool>();
    how.mutable_sizes()->Assign(footprint.shape().begin(), footprint.shape().end());
    how.mutable_footprint()->Assign(members.begin(), members.end());
  }
  if (!how.axes().empty()) return absl::OkStatus();
  const bool one_size = how.sizes_size() == 1;
  RETURN_IF_ERROR(AddDefaultAxes(step, draft, box ? "--size" : "the footprint",
                                 box && one_size ? std::nullopt : std::optional(how.sizes_size()),
                                 *how.mutable_axes()));
  // The daemon would take that one length for every axis.
  if (!box && one_size && how.axes().empty()) how.add_axes(-1);
  return absl::OkStatus();
}

}  // namespace gpulane::cli
