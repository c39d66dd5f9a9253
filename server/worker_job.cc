#include "server/worker_job.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/base/text.h"
#include "core/ir/measure.h"
#include "rpc/convert.h"
#include "server/result_layout.h"

namespace whittle::server {
namespace {

// Import has bounded the depth.
int NestingOf(const Graph& graph) {
  int max_depth = 0;
  for (const Node& node : graph.nodes()) {
    for (const Graph* body : node.bodies()) max_depth = std::max(max_depth, 1 + NestingOf(*body));
  }
  return max_depth;
}

Result<> CheckSize(const Model& model, const Assignment& assignment) {
  if (const int64_t nodes = Measure(model).nodes; nodes > assignment.max_nodes()) {
    return Fail(
        Reason::kModelTooLarge,
        fmt::format(
            "the model has {} nodes, and the server's --max-nodes is {}; raise it, or optimize the model locally",
            nodes, assignment.max_nodes()));
  }
  int nesting = NestingOf(model.graph());
  for (const Function& function : model.functions()) nesting = std::max(nesting, NestingOf(*function.body));
  if (nesting <= assignment.max_nesting()) return {};
  return Fail(Reason::kModelTooLarge, fmt::format("the model has subgraphs {} deep, and the server's --max-nesting is "
                                                  "{}; raise it, or optimize the model locally",
                                                  nesting, assignment.max_nesting()));
}

}  // namespace

Result<Reply> RunAssignment(const Assignment& assignment, const JobFiles& files, Backends& backends,
                            Observer& observer) {
  std::map<std::string, std::shared_ptr<const File>> uploaded;
  Parts inputs(files.upload);
  for (const v1::File& file : assignment.request().files())
    uploaded[file.name()] = inputs.NextToRead(file.name(), file.size_bytes());
  const auto open = [&](const std::string& name) -> Result<std::shared_ptr<const File>> {
    if (const auto found = uploaded.find(name); found != uploaded.end()) return found->second;
    return Fail(Reason::kFileMissing, "the model's data file " + Quoted(name) +
                                          " was not uploaded; send it with OptimizeStream, under exactly that name");
  };
  ResultLayout layout(files, assignment.request());
  const Job job{.options = WHITTLE_TRY(FromProto(assignment.request())),
                .model = uploaded.at(assignment.request().files(0).name()),
                .open_data_file = open,
                .take_file = [&](const OutputSegments& contents) { return layout.Add(contents); },
                .scratch = files.scratch,
                .open_attachment = open,
                .admit_model = [&](const Model& model) { return CheckSize(model, assignment); }};
  Reply reply;
  *reply.mutable_event()->mutable_summary() = ToProto(WHITTLE_TRY(RunJob(job, backends, observer)));
  reply.mutable_extents()->Assign(layout.extents().begin(), layout.extents().end());
  return reply;
}

}  // namespace whittle::server
