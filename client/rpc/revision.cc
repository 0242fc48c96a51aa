#include "client/rpc/revision.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "base/quote.h"
#include "base/reason.h"
#include "google/protobuf/descriptor.h"
#include "gpulane/v1/array.pb.h"

namespace gpulane::client {
namespace {

using google::protobuf::EnumValueDescriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

void Raise(Requirement& needed, const EnumValueDescriptor& value) {
  const int revision = value.options().GetExtension(v1::value_revision);
  if (revision > needed.revision) needed = {revision, std::string(value.name())};
}

void Raise(Requirement& needed, const Message& message) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const int revision = field->options().GetExtension(v1::field_revision);
    if (revision > needed.revision)
      needed = {revision, absl::StrCat(field->containing_type()->name(), ".", field->name())};
    const int repeats = field->is_repeated() ? reflection.FieldSize(message, field) : 0;
    if (field->message_type() != nullptr) {
      if (!field->is_repeated()) Raise(needed, reflection.GetMessage(message, field));
      for (int i = 0; i < repeats; ++i)
        Raise(needed, reflection.GetRepeatedMessage(message, field, i));
    } else if (field->enum_type() != nullptr) {
      if (!field->is_repeated()) Raise(needed, *reflection.GetEnum(message, field));
      for (int i = 0; i < repeats; ++i)
        Raise(needed, *reflection.GetRepeatedEnum(message, field, i));
    }
  }
}

}  // namespace

Requirement Requirement::Of(const Message& message) {
  Requirement needed;
  Raise(needed, message);
  return needed;
}

absl::Status Requirement::Refusal(std::string_view address, std::string_view version) const {
  return WithReason(kDaemonTooOld, absl::FailedPreconditionError(absl::StrCat(
                                       "the daemon at ", address,
                                       version.empty() ? "" : ", gpulane " + Quote(version) + ",",
                                       " is too old for ", feature, ", which needs revision ",
                                       revision, " of the contract; upgrade the daemon")));
}

}  // namespace gpulane::client
