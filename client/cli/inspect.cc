#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "client/cli/commands.h"
#include "client/cli/diagnostics.h"
#include "client/cli/locate.h"
#include "client/cli/table.h"
#include "client/cli/wording.h"
#include "client/directory/contents.h"
#include "client/files/input_files.h"
#include "core/base/text.h"
#include "core/ir/measure.h"
#include "core/ir/print.h"
#include "core/pipeline/optimize.h"
#include "rpc/convert.h"

namespace whittle::cli {
namespace {

std::string Overview(const ImportedModel& imported) {
  const ModelHeader& header = imported.model->header();
  std::vector<std::string> opsets;
  for (const OpsetImport& opset : header.opsets) {
    opsets.push_back(fmt::format("{} {}", opset.domain.empty() ? "ai.onnx" : Printable(opset.domain), opset.version));
  }
  const GraphSize size = Measure(*imported.model);
  const auto data_files = std::ssize(imported.data_files);
  Table table("ll");
  if (!header.producer.empty()) table.Add({"producer", Printable(header.producer)});
  table.Add({"IR version", fmt::to_string(header.ir_version)});
  table.Add({"opsets", fmt::to_string(fmt::join(opsets, ", "))});
  table.Add({"size",
             FormatBytes(imported.size_bytes) + (data_files > 0 ? ", with " + Counted(data_files, "data file") : "")});
  table.Add({"nodes", fmt::to_string(size.nodes)});
  table.Add({"constants", fmt::format("{} ({})", size.constants, FormatBytes(size.constant_bytes))});
  if (!imported.model->functions().empty())
    table.Add({"functions", fmt::to_string(imported.model->functions().size())});
  return table.ToString();
}

std::string Interface(const Graph& graph) {
  Table table("lll");
  for (const Value* input : graph.inputs()) {
    const bool has_default = !std::holds_alternative<std::monostate>(input->initial());
    table.Add({"input", Printable(input->name()),
               Printable(input->declaration().type.ToString()) + (has_default ? " (has a default)" : "")});
  }
  for (const Port& port : graph.ports())
    table.Add({"output", Printable(port.name), Printable(port.declaration.type.ToString())});
  return table.ToString();
}

std::string Operators(const Model& model) {
  std::vector<std::pair<std::string, int64_t>> counts(std::from_range, CountOps(model));
  std::ranges::stable_sort(counts, std::greater(), &std::pair<std::string, int64_t>::second);
  Table table("lr");
  for (const auto& [name, count] : counts) table.Add({name, fmt::to_string(count)});
  return table.ToString();
}

enum class Detail : uint8_t { kInterface, kOperators, kGraph };

Result<std::string> Inspect(const std::filesystem::path& path, Detail detail) {
  client::InputFiles inputs = WHITTLE_TRY(client::InputFiles::Open(path));
  const ImportedModel imported = WHITTLE_TRY(inputs.Import());
  Model& model = *imported.model;
  if (detail == Detail::kGraph) {
    WHITTLE_TRY(InferTypes(model, WHITTLE_TRY(File::CreateScratch(std::filesystem::temp_directory_path()))));
    return Print(model.graph(), PrintStyle::kNamed);
  }
  return Overview(imported) + "\n" + Interface(model.graph()) +
         (detail == Detail::kOperators ? "\n" + Operators(model) : "");
}

Result<> InspectFolder(const std::filesystem::path& folder, Detail detail) {
  const auto contents = WHITTLE_TRY(client::DirectoryContents::ReadModels(folder));
  v1::FolderReport failures;
  for (const std::filesystem::path& model : contents.models()) {
    const std::string name = Printable(model.lexically_relative(contents.root()).string(), kMaxMessageLength);
    if (const Result<std::string> screen = Inspect(model, detail)) {
      fmt::println("== {}\n{}", name, *screen);
    } else {
      v1::FolderEntry& entry = *failures.add_models();
      entry.set_path(name);
      *entry.mutable_summary()->mutable_failure() = ToProto(screen.error());
    }
  }
  std::fflush(stdout);
  return PrintDiagnostics(failures, "the others are shown");
}

}  // namespace

Result<> RunInspect(const std::string& input, bool shows_graph) {
  const std::filesystem::path path = WHITTLE_TRY(Locate(input, /*shows_progress=*/true));
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored))
    return InspectFolder(path, shows_graph ? Detail::kGraph : Detail::kInterface);
  fmt::print("{}", WHITTLE_TRY(Inspect(path, shows_graph ? Detail::kGraph : Detail::kOperators)));
  return {};
}

}  // namespace whittle::cli
