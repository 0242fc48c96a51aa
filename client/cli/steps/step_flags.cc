#include "client/cli/steps/step_flags.h"

#include "absl/strings/str_split.h"
#include "client/cli/args/flags.h"
#include "client/cli/steps/presets.h"
#include "client/formats/table/cell.h"

namespace gpulane::cli {
namespace {

template <typename Message>
CLI::Option* AddAxis(CLI::App& command, const std::string& otherwise, Message& how) {
  return AddInteger(command, "--axis", "From 0 [" + otherwise + "]", kAnyAxis,
                    [&how](int axis) { how.set_axis(axis); });
}

template <typename Integer>
void AddIntegers(CLI::App& command, const std::string& flag, const std::string& help,
                 google::protobuf::RepeatedField<Integer>& list) {
  AddParsed(command, flag, "N[,N]", help, [&list](const std::string& text) {
    for (const std::string_view each : absl::StrSplit(text, ',')) {
      if (!absl::SimpleAtoi(each, list.Add()))
        return InvalidArgument(Quote(each), " is not an integer");
    }
    return absl::OkStatus();
  });
}

void AddIncrement(CLI::App& command, v1::Increment& how) {
  AddParsed(command, "--by", "N", "What to add [1]", [&](const std::string& text) {
    const std::optional<Number> by = ParseNumber(text, '.');
    if (!by || text.find(',') != std::string::npos)
      return InvalidArgument(Quote(text), " is not a number");
    by->whole ? how.set_by_integer(absl::StrCat(*by->whole)) : how.set_by(by->value);
    return absl::OkStatus();
  });
}

void AddConvolve(CLI::App& command, StepArguments& step) {
  v1::Convolve& how = *step.message.mutable_convolve();
  command
      .add_option("--mask", step.mask, absl::StrCat("A file, 1,2,1 or '1,0;0,-1', ", kPresetList))
      ->required()
      ->type_name("MASK");
  AddChoice(command, "--mode", "Which outputs to keep [same]", ChoicesOf<v1::Mode>(),
            [&](v1::Mode mode) { how.set_mode(mode); });
  AddChoice(command, "--boundary", "What lies past the ends [zero; reflect for images]",
            ChoicesOf<v1::Boundary>(), [&](v1::Boundary boundary) { how.set_boundary(boundary); });
  command.add_flag_callback(
      "--correlate", [&] { how.set_correlate(true); }, "Use the mask reversed");
  AddIntegers(command, "--axis",
              "From 0; a 1-D mask runs along each [the last; time; rows and columns]",
              *how.mutable_axes());
  command
      .add_option("--algorithm", *how.mutable_algorithm(),
                  "auto, separable or fft; basic, tiled, cached, texture or register on a GPU; "
                  "direct on the CPU")
      ->type_name("NAME");
}

void AddSort(CLI::App& command, StepArguments& step) {
  v1::Sort& how = *step.message.mutable_sort();
  command.add_flag_callback("--descending", [&] { how.set_descending(true); }, "Largest first");
  auto* indices = command.add_flag_callback(
      "--indices", [&] { how.set_indices(true); },
      "Give the positions, from 0, and not the values");
  AddParsed(command, "--top", "N", "Keep only the first N", [&](const std::string& text) {
    int64_t top = 0;
    if (!absl::SimpleAtoi(text, &top) || top < 0)
      return InvalidArgument(Quote(text), " is not a count");
    how.set_top(top);
    return absl::OkStatus();
  });
  AddAxis(command, "the last; time for sound", how);
  command.add_option("--by", step.keys, "Put IN in the order of the keys in this file")
      ->type_name("KEYS")
      ->excludes(indices);
}

void AddReduce(CLI::App& command, StepArguments& step) {
  v1::Reduce& how = *step.message.mutable_reduce();
  AddChoice(command, "--op", "What to compute", ChoicesOf<v1::Reduction>(), [&](v1::Reduction op) {
    how.set_op(op);
  })->required();
  AddAxis(command, "all elements", how);
  command.add_flag_callback(
      "--keep-dims", [&] { how.set_keep_dims(true); }, "Keep the reduced axes, with length 1");
  command.add_flag_callback("--skip-nan", [&] { how.set_skip_nan(true); }, "Leave NaN out");
  AddInteger(command, "--ddof", "For var and std, divide by the count less this [0]", 0,
             [&](int ddof) { how.set_ddof(ddof); });
  command.add_option("--with", step.other, "For dot, the other array")->type_name("FILE");
}

void AddScan(CLI::App& command, v1::Scan& how) {
  auto ops = ChoicesOf<v1::Reduction>();
  ops.resize(v1::REDUCTION_MAX);
  AddChoice(command, "--op", "What to compute [sum]", ops,
            [&](v1::Reduction op) { how.set_op(op); });
  command.add_flag_callback(
      "--exclusive", [&] { how.set_exclusive(true); }, "Leave each element out of its own total");
  AddAxis(command, "all elements; time for sound", how);
}

void AddGenerate(CLI::App& command, v1::Generate& how) {
  AddIntegers(command, "--shape", "", *how.mutable_shape());
  AddChoice(command, "--dtype", "", ChoicesOf<v1::Dtype>(),
            [&](v1::Dtype dtype) { how.set_dtype(dtype); });
}

bool AddTransform(CLI::App& command, StepArguments& step) {
  for (const auto& [name, function] : ChoicesOf<v1::Function>()) {
    if (name != step.name) continue;
    v1::Transform& how = *step.message.mutable_transform();
    how.set_function(function);
    command.add_flag_callback("--swap", [&] { how.set_swap(true); });
    return true;
  }
  return false;
}

}  // namespace

std::vector<std::string> StepNames() {
  std::vector<std::string> names = {"increment", "convolve", "sort",    "reduce", "scan",
                                    "gather",    "reverse",  "filter",  "unique", "copy",
                                    "partition", "fill",     "sequence"};
  for (const auto& [name, function] : ChoicesOf<v1::Function>()) names.push_back(name);
  return names;
}

bool AddStepFlags(CLI::App& command, StepArguments& step) {
  const std::string& name = step.name;
  v1::Step& message = step.message;
  if (name == "increment") {
    AddIncrement(command, *message.mutable_increment());
  } else if (name == "convolve") {
    AddConvolve(command, step);
  } else if (name == "sort") {
    AddSort(command, step);
  } else if (name == "reduce") {
    AddReduce(command, step);
  } else if (name == "scan") {
    AddScan(command, *message.mutable_scan());
  } else if (name == "gather") {
    AddAxis(command, "", *message.mutable_gather());
  } else if (name == "reverse") {
    AddAxis(command, "", *message.mutable_reverse());
  } else if (name == "filter") {
    command.add_flag_callback("--indices",
                              [how = message.mutable_filter()] { how->set_indices(true); });
  } else if (name == "unique") {
    command.add_flag_callback("--counts",
                              [how = message.mutable_unique()] { how->set_counts(true); });
  } else if (name == "copy") {
    message.mutable_copy();
  } else if (name == "partition") {
    message.mutable_partition();
  } else if (name == "fill" || name == "sequence") {
    AddGenerate(command, *message.mutable_generate());
    if (name == "fill") message.mutable_generate()->set_fill(0);
  } else {
    return AddTransform(command, step);
  }
  return true;
}

}  // namespace gpulane::cli
