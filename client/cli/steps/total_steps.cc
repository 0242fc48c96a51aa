#include "client/cli/steps/total_steps.h"

#include "base/status_macros.h"
#include "client/cli/steps/axis_flags.h"

namespace gpulane::cli {
namespace {

void AddAxesToReduce(CLI::App& command, StepArguments& step, auto& how) {
  AddAxes(command, AxisHelp("all elements"), step, how);
  command.add_flag_callback(
      "--keep-dims", [&] { how.set_keep_dims(true); }, "Keep the reduced axes, with length 1");
  command.add_flag_callback("--skip-nan", [&] { how.set_skip_nan(true); }, "Leave NaN out");
}

void AddReduce(CLI::App& command, StepArguments& step) {
  v1::Reduce& how = *step.message.mutable_reduce();
  AddChoice(command, "--op", "What to compute", ChoicesOf<v1::Reduction>(), [&](v1::Reduction op) {
    how.set_op(op);
  })->required();
  AddAxesToReduce(command, step, how);
  AddInteger(command, "--ddof", "For var and std, divide by the count less this [0]", 0,
             [&](int ddof) { how.set_ddof(ddof); });
  command.add_option("--with", step.other, "For dot, the other array")->type_name("FILE");
  command.add_option("--by", step.keys, "Reduce the elements or rows of each key in this file")
      ->type_name("KEYS")
      ->excludes("--axis", "--keep-dims", "--with");
}

void AddQuantile(CLI::App& command, StepArguments& step) {
  v1::Quantile& how = *step.message.mutable_quantile();
  AddChoice(command, "--method", "What to give between two elements [linear]",
            ChoicesOf<v1::Interpolation>(),
            [&](v1::Interpolation method) { how.set_method(method); });
  AddAxesToReduce(command, step, how);
}

void AddHistogram(CLI::App& command, StepArguments& step) {
  v1::Histogram& how = *step.message.mutable_histogram();
  AddInteger(command, "--bins", "How many equal bins [10]", 1,
             [&](int bins) { how.set_bins(bins); });
  AddParsed(command, "--range", "LOW:HIGH", "What the bins cover [all elements]",
            [&](const std::string& text) {
              const std::vector<std::string_view> ends = absl::StrSplit(text, ':');
              double low = 0;
              double high = 0;
              if (ends.size() != 2 || !absl::SimpleAtod(ends[0], &low) ||
                  !absl::SimpleAtod(ends[1], &high))
                return InvalidArgument(Quote(text),
                                       " is not two numbers with a colon between them");
              how.set_low(low);
              how.set_high(high);
              return absl::OkStatus();
            });
  command
      .add_option("--edges", step.keys, "In place of equal bins: a list such as 0,1,10, or a file")
      ->type_name("EDGES")
      ->excludes("--bins", "--range");
  command.add_option("--weights", step.other, "Sum these, and do not count")->type_name("FILE");
}

}  // namespace

std::vector<StepKind> TotalSteps() {
  return {
      {"reduce", "Reduce all elements, some axes, or groups",
       "gpulane reduce sales.csv --column total --op sum", AddReduce},
      {"quantile",
       "The values below which these fractions of the elements lie",
       "gpulane quantile sales.csv 0.5,0.99 --column total",
       AddQuantile,
       {"FRACTIONS"}},
      {"histogram", "Count the elements in each bin", "gpulane histogram scores.npy --bins 5",
       AddHistogram},
  };
}

absl::Status ParseQuantiles(const std::string& text, v1::Quantile& how) {
  for (const std::string_view each : absl::StrSplit(text, ',')) {
    if (!absl::SimpleAtod(each, how.mutable_quantiles()->Add()))
      return InvalidArgument(Quote(each), " is not a number");
  }
  if (how.quantiles_size() == 1) {
    how.set_quantile(how.quantiles(0));
    how.clear_quantiles();
  }
  return absl::OkStatus();
}

v1::ReduceByKey& GroupByKey(v1::Step& message) {
  const v1::Reduce whole = message.reduce();
  v1::ReduceByKey& how = *message.mutable_reduce_by_key();
  how.set_op(whole.op());
  how.set_skip_nan(whole.skip_nan());
  how.set_ddof(whole.ddof());
  return how;
}

}  // namespace gpulane::cli
