#include "rpc/attachments.h"

#include <google/protobuf/descriptor.h>

#include <memory>

namespace whittle {

using google::protobuf::FieldDescriptor, google::protobuf::Message;

void RenameAttachments(Message& message, const std::function<std::string(const std::string&)>& rename) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const bool names_file = field->name() == "file" || field->name().ends_with("_file");
    if (field->message_type() != nullptr && field->is_repeated()) {
      for (int i = 0; i < reflection.FieldSize(message, field); ++i)
        RenameAttachments(*reflection.MutableRepeatedMessage(&message, field, i), rename);
    } else if (field->message_type() != nullptr) {
      RenameAttachments(*reflection.MutableMessage(&message, field), rename);
    } else if (names_file && field->type() == FieldDescriptor::TYPE_STRING && !field->is_repeated()) {
      reflection.SetString(&message, field, rename(reflection.GetString(message, field)));
    }
  }
}

std::vector<std::string> AttachmentsOf(const Message& message) {
  const std::unique_ptr<Message> copy(message.New());
  copy->CopyFrom(message);
  std::vector<std::string> names;
  RenameAttachments(*copy, [&](const std::string& name) { return names.emplace_back(name); });
  return names;
}

}  // namespace whittle
