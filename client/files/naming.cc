#include "client/files/naming.h"

#include <fmt/format.h>

namespace whittle::client {
namespace {

namespace fs = std::filesystem;

// Triton keeps NAME/config.pbtxt beside NAME/VERSION/model.onnx, which may itself be a folder.
bool HasTritonConfig(const fs::path& model) {
  std::error_code ignored;
  fs::path folder = fs::absolute(model, ignored).lexically_normal();
  for (int level = 0; level < 3; ++level) {
    folder = folder.parent_path();
    if (fs::exists(folder / "config.pbtxt", ignored)) return true;
  }
  return false;
}

void WarnOfTriton(v1::Summary& summary) {
  for (const v1::InterfaceChange& change : summary.interface_changes()) {
    const std::string subject = (change.input() ? "the input " : "the output ") + Quoted(change.name());
    v1::Warning& warning = *summary.add_warnings();
    warning.set_code("TRITON_CONFIG");
    warning.set_message(
        change.after().empty()
            ? subject + " is gone; remove it from config.pbtxt"
            : fmt::format(
                  "Triton will see {} as {}, and refuses a -1 against a fixed size; check its dims in config.pbtxt",
                  subject, change.after()));
  }
}

}  // namespace

v1::Summary Finished(v1::Summary summary, const Request& request) {
  // A job does not know what the user calls its models.
  if (summary.input().files().empty()) summary.mutable_input()->add_files();
  summary.mutable_input()->mutable_files(0)->set_name(DisplayName(request.input));
  if (!summary.output().files().empty() && !request.output.empty())
    summary.mutable_output()->mutable_files(0)->set_name(DisplayName(request.output));
  if (!summary.interface_changes().empty() && HasTritonConfig(request.input)) WarnOfTriton(summary);
  return summary;
}

}  // namespace whittle::client
