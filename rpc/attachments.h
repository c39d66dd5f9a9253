// The files that a request names besides the model's own, such as a sample or a bound array. A string field that is
// called `file`, or whose name ends in `_file`, names one. So a new option that carries a file needs nothing here.
#pragma once

#include <google/protobuf/message.h>

#include <functional>
#include <string>
#include <vector>

namespace whittle {

// At any depth, in the order of the fields' numbers.
std::vector<std::string> AttachmentsOf(const google::protobuf::Message& message);

// Visits the same, in the same order, and puts what `rename` gives in the place of each.
void RenameAttachments(google::protobuf::Message& message,
                       const std::function<std::string(const std::string&)>& rename);

}  // namespace whittle
