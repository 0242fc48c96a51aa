#include "client/cli/steps/shape_steps.h"

#include "client/cli/steps/axis_flags.h"

namespace gpulane::cli {
namespace {

void AddPad(CLI::App& command, StepArguments& step) {
  v1::Pad& how = *step.message.mutable_pad();
  AddBoundary(command, "zero", how);
  AddAxes(command, AxisHelp("all; time; rows and columns; a table's rows"), step, how);
}

void AddRoll(CLI::App& command, StepArguments& step) {
  AddAxes(command, AxisHelp("all elements; time; a table's rows"), step,
          *step.message.mutable_roll());
}

void AddRepeat(CLI::App& command, StepArguments& step) {
  AddAxis(command, "all elements; time; a table's rows", step, *step.message.mutable_repeat());
}

absl::Status ParseItem(std::string_view text, v1::SliceItem& item) {
  if (text == "..." || text == "None") {
    text == "None" ? item.set_new_axis(true) : item.set_ellipsis(true);
    return absl::OkStatus();
  }
  const std::vector<std::string_view> parts = absl::StrSplit(text, ':');
  const auto setters = parts.size() == 1
                           ? std::vector{&v1::SliceItem::set_index}
                           : std::vector{&v1::SliceItem::set_start, &v1::SliceItem::set_stop,
                                         &v1::SliceItem::set_step};
  bool right = !text.empty() && parts.size() <= setters.size();
  for (size_t i = 0; right && i < parts.size(); ++i) {
    if (parts[i].empty()) continue;
    int64_t number = 0;
    right = absl::SimpleAtoi(parts[i], &number);
    (item.*setters[i])(number);
  }
  if (right) return absl::OkStatus();
  return InvalidArgument(Quote(text), " is not an index, START:STOP:STEP, ... or None");
}

absl::Status ParseWidths(std::string_view text, v1::Pad& how) {
  google::protobuf::RepeatedField<int64_t> ends;
  RETURN_IF_ERROR(ParseIntegers(text, ends));
  if (ends.size() > 2)
    return InvalidArgument(Quote(text), " is not one width, or one before and one after");
  v1::PadWidth& width = *how.add_widths();
  width.set_before(ends[0]);
  width.set_after(ends[ends.size() - 1]);
  return absl::OkStatus();
}

}  // namespace

std::vector<StepKind> ShapeSteps() {
  return {
      {"slice",
       "Take a part, as by NumPy's indexing",
       "gpulane slice photo.png 2:50,::2 -o part.png",
       [](CLI::App&, StepArguments& step) { step.message.mutable_slice(); },
       {"INDEX"}},
      {"reshape",
       "The same elements in another shape, where one length may be -1",
       "gpulane reshape x.npy 1,-1 -o row.npy",
       [](CLI::App&, StepArguments& step) { step.message.mutable_reshape(); },
       {"SHAPE"}},
      {"transpose",
       "Put the axes in another order, by default the opposite",
       "gpulane transpose x.npy -o turned.npy",
       [](CLI::App&, StepArguments& step) { step.message.mutable_transpose(); },
       {"AXES"},
       1},
      {"broadcast",
       "Repeat along new axes, and those of length 1",
       "gpulane reduce x.npy --op max -o peak.npy; gpulane broadcast peak.npy 2,3",
       [](CLI::App&, StepArguments& step) { step.message.mutable_broadcast(); },
       {"SHAPE"}},
      {"pad",
       "Add N elements at both ends, or BEFORE,AFTER",
       "gpulane pad photo.png 8 --boundary reflect -o wider.png",
       AddPad,
       {"N"}},
      {"roll", "Shift the elements round", "gpulane roll x.npy 2", AddRoll, {"SHIFT"}},
      {"repeat", "Repeat each element", "gpulane repeat x.npy 3", AddRepeat, {"COUNT"}},
  };
}

absl::Status ParseShapeOperands(const StepArguments& step, v1::Step& message) {
  if (step.operands.empty()) return absl::OkStatus();
  const std::string& text = step.operands[0];
  if (message.has_reshape())
    return ParseIntegers(text, *message.mutable_reshape()->mutable_shape());
  if (message.has_transpose())
    return ParseIntegers(text, *message.mutable_transpose()->mutable_axes());
  if (message.has_broadcast())
    return ParseIntegers(text, *message.mutable_broadcast()->mutable_shape());
  if (message.has_roll()) return ParseIntegers(text, *message.mutable_roll()->mutable_shifts());
  if (message.has_pad()) return ParseWidths(text, *message.mutable_pad());
  if (message.has_repeat()) {
    int64_t count = 0;
    if (!absl::SimpleAtoi(text, &count)) return InvalidArgument(Quote(text), " is not a count");
    message.mutable_repeat()->set_count(count);
    return absl::OkStatus();
  }
  for (const std::string_view item : absl::StrSplit(text, ','))
    RETURN_IF_ERROR(
        ParseItem(absl::StripAsciiWhitespace(item), *message.mutable_slice()->add_items()));
  return absl::OkStatus();
}

}  // namespace gpulane::cli
