#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "client/cli/args/arguments.h"
#include "client/cli/layout/layout_finder.h"
#include "client/formats/format.h"

namespace gpulane::cli {

// A request that steps are being added to, and what the next one needs to know of it. The arguments
// and the input outlive it.
class Draft {
 public:
  Draft(const Arguments& arguments, const Dataset& input, Format output, size_t steps);

  // Finds the layouts after the steps so far, if the defaults of `step` depend on them.
  absl::Status FindLayouts(const StepArguments& step, LayoutFinder& finder);

  // After FindLayouts(). Gives the step's message, with its input and the axes that were typed.
  absl::StatusOr<v1::Step> Begin(const StepArguments& step);

  // Adds the completed `message`, whose results get the names that `step` has for them.
  void End(const StepArguments& step, v1::Step message);

  // Adds a copy of `message` as a step before it, which it then reads.
  v1::Step& RunBefore(v1::Step& message);

  Request Finish() && { return std::move(request_); }

  const Arguments& arguments() const { return arguments_; }
  const Dataset& input() const { return input_; }
  const Request& request() const { return request_; }
  Format output() const { return output_; }

  // Of what the current step reads.
  const Layout& read() const { return read_; }
  std::optional<double> sample_rate() const { return read_.sampling.RateOf(input_); }

  // What it reads is still the input's kind of thing.
  bool sound() const { return read_.medium && input_.audio; }
  bool image() const { return read_.medium && input_.image; }
  bool table() const { return read_.medium && input_.table && read_.rank == 2; }

  // The last axis is no safe default for what was sound or an image, and still has several axes.
  absl::Status CheckAxisGiven(const StepArguments& step, bool given) const;

  // For a step with no --axis: the time of sound, the rows and columns of an image, or the rows of
  // a table. None for any other array.
  absl::StatusOr<std::vector<int>> DefaultAxes(const StepArguments& step) const;

  // Whether `text` is the name of an input, or one that --as has given.
  bool IsName(const std::string& text) const { return names_.contains(text); }
  Layout LayoutOf(const std::string& name) const { return layouts_.Of(name); }
  std::string NameOfPrevious();

  // These make `field` refer to the value named `text`, or else to a further input.
  absl::Status Refer(const std::string& text, v1::Array& field);
  absl::Status ReferToFile(const std::string& text, v1::Array& field);

  // Makes `operand` a further input, to which `field` refers.
  void Attach(Dataset operand, v1::Array& field);

  // Makes `message`, which reads the input, read `widened` in its place.
  void ReadWidened(const Array& widened, v1::Step& message);

 private:
  void AddInput(const std::string& name, const Dataset& data);

  const Arguments& arguments_;
  const Dataset& input_;
  const Format output_;
  const bool alone_;
  Request request_;
  std::set<std::string> names_;
  Layouts layouts_;
  Layout read_;
};

}  // namespace gpulane::cli
