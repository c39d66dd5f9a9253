#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "client/cli/commands.h"
#include "client/cli/table.h"
#include "client/files/input_files.h"
#include "core/base/text.h"
#include "core/ir/measure.h"
#include "core/ir/print.h"
#include "core/pipeline/optimize.h"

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

}  // namespace

Result<> RunInspect(const std::string& path, bool shows_graph) {
  client::InputFiles inputs = WHITTLE_TRY(client::InputFiles::Open(path));
  const ImportedModel imported = WHITTLE_TRY(inputs.Import());
  Model& model = *imported.model;
  if (shows_graph) {
    WHITTLE_TRY(InferTypes(model, WHITTLE_TRY(File::CreateScratch(std::filesystem::temp_directory_path()))));
    fmt::print("{}", Print(model.graph(), PrintStyle::kNamed));
  } else {
    fmt::print("{}\n{}\n{}", Overview(imported), Interface(model.graph()), Operators(model));
  }
  return {};
}

}  // namespace whittle::cli
