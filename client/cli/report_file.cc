#include "client/cli/report_file.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <google/protobuf/json/json.h>

#include <algorithm>

#include "client/cli/commands.h"
#include "client/cli/html.h"
#include "client/cli/html_report.h"
#include "client/directory/contents.h"
#include "client/files/publication.h"
#include "core/base/text.h"

namespace whittle::cli {
namespace {

namespace fs = std::filesystem;

std::string ExtensionOf(const fs::path& path) { return absl::AsciiStrToLower(path.extension().string()); }

std::string ToJson(const google::protobuf::Message& report) {
  google::protobuf::json::PrintOptions options;
  options.add_whitespace = true;
  options.always_print_fields_with_no_presence = true;
  std::string json;
  WHITTLE_CHECK(google::protobuf::json::MessageToJsonString(report, &json, options).ok());
  return json;
}

bool AwaitsFolder(const fs::path& report, const fs::path& folder) {
  return !folder.empty() && !client::IsTaken(folder) &&
         client::EntryOf(report).parent_path() == client::Resolved(folder);
}

bool IsReport(const fs::path& path) {
  constexpr int64_t kMaxBytes = 256 << 20;
  const auto file = File::OpenForReading(path, "");
  if (!file || (*file)->size() > kMaxBytes) return false;
  const auto bytes = (*file)->Read(0, (*file)->size());
  if (!bytes) return false;
  // Any JSON object with no field of its own would parse too.
  const auto is_one = [text = std::string_view(*bytes)](auto report, std::string_view field) {
    return text.contains(field) && google::protobuf::json::JsonStringToMessage(text, &report).ok();
  };
  return IsOwnPage(*bytes) || is_one(v1::Summary(), R"("passes")") || is_one(v1::FolderReport(), R"("copiedFiles")");
}

// A model that cannot be read is for the job to report.
void ProtectInput(client::Publisher& publisher, const fs::path& input, bool spares_models_only) {
  std::error_code ignored;
  if (fs::is_directory(input, ignored)) {
    const auto contents =
        client::DirectoryContents::Read(client::Resolved(input), /*enters_links=*/!spares_models_only);
    if (contents && !spares_models_only) contents->ProtectAll(publisher);
    for (const fs::path& model : contents ? contents->models() : std::vector<fs::path>())
      ProtectInput(publisher, model, true);
  } else if (fs::is_regular_file(input, ignored)) {
    auto files = client::InputFiles::Open(input);
    if (!files) return;
    files->OpenAllData();
    for (const std::shared_ptr<const File>& file : files->files()) publisher.Protect(*file);
  }
}

}  // namespace

Result<ReportFiles> ReportFiles::Check(const std::vector<std::string>& paths, const Surroundings& around) {
  ReportFiles files;
  files.paths_ = paths;
  for (const fs::path path : paths) {
    client::Publisher publisher;
    // Only a file that exists can be an input. The last run's report may lie in an input folder.
    if (client::IsTaken(path)) {
      for (const fs::path& input : around.inputs) ProtectInput(publisher, input, IsReport(path));
    }
    if (ExtensionOf(path) != ".json" && ExtensionOf(path) != ".html") {
      return Fail(Reason::kOptionInvalid, "a report is JSON or HTML; give --report a name that ends in .json or .html");
    }
    if (!around.output.empty() && client::Resolved(path) == client::Resolved(around.output))
      return Fail(Reason::kOptionInvalid, "the report and a model are the same file; give them two names");
    if (!around.is_folder || !AwaitsFolder(path, around.output)) WHITTLE_TRY(publisher.Check(path));
  }
  return files;
}

template <class Report>
Result<> ReportFiles::WriteAll(const Report& report) const {
  client::Publisher publisher;
  for (const fs::path path : paths_) {
    std::error_code ignored;
    fs::create_directories(client::FolderOf(path), ignored);
    const auto publication = WHITTLE_TRY(
        client::Publication::Begin(publisher, {.destination = path, .access = client::Access::ForNewFile()}));
    WHITTLE_TRY(publication->main_file()->Append(ExtensionOf(path) == ".json" ? ToJson(report) : ToHtml(report)));
    WHITTLE_TRY(publication->Commit());
  }
  return {};
}

Result<> ReportFiles::Write(const v1::Summary& summary) const { return WriteAll(summary); }

Result<> ReportFiles::Write(const v1::FolderReport& report) const { return WriteAll(report); }

Result<> RunRender(const std::string& path) {
  const auto file = WHITTLE_TRY(client::OpenAttachment(path));
  const std::string text = WHITTLE_TRY(file->Read(0, file->size()));
  const auto print = [&](auto report) {
    if (!google::protobuf::json::JsonStringToMessage(text, &report).ok()) return false;
    fmt::print("{}", ToHtml(report));
    return true;
  };
  if (print(v1::Summary()) || print(v1::FolderReport())) return {};
  return Fail(Reason::kOptionInvalid, Quoted(path) + " is no report of this version; give a .json file from --report");
}

}  // namespace whittle::cli
