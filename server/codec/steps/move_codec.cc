#include "server/codec/steps/move_codec.h"

#include <string_view>

#include "base/status_macros.h"
#include "gpu/array/array_spec.h"
#include "server/codec/enum_codec.h"

namespace gpulane::server {
namespace {

// No list about the axes of an array needs more. So none makes planning slow, or an error long.
constexpr int kMaxEntries = 4 * kMaxRank;

template <typename List, typename Field>
absl::StatusOr<List> ListOf(std::string_view name, const Field& field) {
  if (field.size() <= kMaxEntries) return List(field.begin(), field.end());
  return InvalidArgument(name, " has ", field.size(), " entries but an array has at most ",
                         kMaxRank, " axes");
}

absl::StatusOr<moves::Slice::Item> DecodeItem(const v1::SliceItem& item) {
  const bool span = item.has_start() || item.has_stop() || item.has_step();
  if (int{span} + int{item.has_index()} + int{item.new_axis()} + int{item.ellipsis()} > 1)
    return InvalidArgument("an item is a range, an index, new_axis or ellipsis, and not several");
  if (item.has_index()) return item.index();
  if (item.new_axis()) return moves::Slice::NewAxis();
  if (item.ellipsis()) return moves::Slice::Ellipsis();
  return moves::Slice::Span{item.has_start() ? std::optional(item.start()) : std::nullopt,
                            item.has_stop() ? std::optional(item.stop()) : std::nullopt,
                            item.has_step() ? item.step() : 1};
}

}  // namespace

absl::StatusOr<moves::Any> DecodeMove(const v1::Reshape& message) {
  ASSIGN_OR_RETURN(const auto shape, ListOf<std::vector<int64_t>>("shape", message.shape()));
  return moves::Reshape{shape};
}

absl::StatusOr<moves::Any> DecodeMove(const v1::Slice& message) {
  ASSIGN_OR_RETURN(const auto items, ListOf<std::vector<v1::SliceItem>>("items", message.items()));
  moves::Slice slice;
  for (const v1::SliceItem& item : items) {
    ASSIGN_OR_RETURN(slice.items.emplace_back(), DecodeItem(item));
  }
  return slice;
}

absl::StatusOr<moves::Any> DecodeMove(const v1::Transpose& message) {
  ASSIGN_OR_RETURN(const auto axes, ListOf<std::vector<int>>("axes", message.axes()));
  return moves::Transpose{axes};
}

absl::StatusOr<moves::Any> DecodeMove(const v1::Broadcast& message) {
  ASSIGN_OR_RETURN(const auto shape, ListOf<std::vector<int64_t>>("shape", message.shape()));
  return moves::Broadcast{shape};
}

absl::StatusOr<moves::Any> DecodeMove(const v1::Pad& message) {
  moves::Pad pad{.constant = message.constant()};
  ASSIGN_OR_RETURN(const auto widths,
                   ListOf<std::vector<v1::PadWidth>>("widths", message.widths()));
  for (const v1::PadWidth& width : widths) pad.widths.push_back({width.before(), width.after()});
  ASSIGN_OR_RETURN(pad.axes, ListOf<std::vector<int>>("axes", message.axes()));
  ASSIGN_OR_RETURN(pad.boundary, DecodeBoundary(message.boundary()));
  return pad;
}

absl::StatusOr<moves::Any> DecodeMove(const v1::Roll& message) {
  moves::Roll roll;
  ASSIGN_OR_RETURN(roll.shifts, ListOf<std::vector<int64_t>>("shifts", message.shifts()));
  ASSIGN_OR_RETURN(roll.axes, ListOf<std::vector<int>>("axes", message.axes()));
  return roll;
}

absl::StatusOr<moves::Any> DecodeMove(const v1::Repeat& message) {
  return moves::Repeat{message.count(), AxisOf(message)};
}

}  // namespace gpulane::server
