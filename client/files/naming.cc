#include "client/files/naming.h"

#include "client/files/triton.h"

namespace whittle::client {

v1::Summary Finished(v1::Summary summary, const Request& request) {
  // A job does not know what the user calls its models.
  if (summary.input().files().empty()) summary.mutable_input()->add_files();
  summary.mutable_input()->mutable_files(0)->set_name(DisplayName(request.input));
  if (!summary.output().files().empty() && !request.output.empty())
    summary.mutable_output()->mutable_files(0)->set_name(DisplayName(request.output));
  WarnOfTriton(request.input, summary);
  return summary;
}

}  // namespace whittle::client
