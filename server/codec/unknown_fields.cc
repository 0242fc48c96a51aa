#include "server/codec/unknown_fields.h"

#include <vector>

#include "base/reason.h"
#include "base/status_macros.h"
#include "base/version.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/unknown_field_set.h"

namespace gpulane::server {

using google::protobuf::FieldDescriptor;

absl::Status CheckFieldsKnown(const google::protobuf::Message& message) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  if (const auto& unknown = reflection.GetUnknownFields(message); !unknown.empty()) {
    return WithReason(kUnknownField,
                      InvalidArgument("field ", unknown.field(0).number(), " of ",
                                      message.GetDescriptor()->name(),
                                      " is not one that this daemon knows; it is gpulane ",
                                      kVersion, ", with revision ", kRevision, " of the contract"));
  }
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) {
      RETURN_IF_ERROR(
          Within(field->name(), CheckFieldsKnown(reflection.GetMessage(message, field))));
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
      const absl::Status known = CheckFieldsKnown(reflection.GetRepeatedMessage(message, field, i));
      if (!known.ok()) return Within(absl::StrCat(field->name(), "[", i, "]"), known);
    }
  }
  return absl::OkStatus();
}

}  // namespace gpulane::server
