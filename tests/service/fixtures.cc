#include "tests/service/fixtures.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace whittle::test {

Server::Server(const std::vector<std::string>& flags, const std::vector<std::string>& launcher) {
  std::vector<std::string> words = {"env", "WHITTLED_WORKERS=1", "WHITTLED_LISTEN=127.0.0.1:0",
                                    "WHITTLED_METRICS_LISTEN=127.0.0.1:0",
                                    "WHITTLED_SPOOL_DIR=" + spool_dir().string()};
  words.append_range(launcher);
  words.push_back(ProgramPath("whittled"));
  words.append_range(flags);
  process_ = std::make_unique<Process>(words);
  if (!Eventually([&] { return process_->err().contains("/metrics\n"); })) throw std::runtime_error(process_->err());
  address_ = Logged("listening on ");
  metrics_url_ = Logged("metrics on ");
}

std::string Server::Logged(const std::string& start) const {
  const std::string log = process_->err();
  const size_t from = log.find(start) + start.size();
  return log.substr(from, log.find('\n', from) - from);
}

std::string Server::Records(const std::string& filter) const {
  const TempFolder folder;
  WriteFile(folder / "log", process_->err());
  const Finished run =
      RunProgram({"jq", "-cR", R"(select(startswith("whittled: ") | not) | fromjson | )" + filter, folder / "log"});
  return run.out + run.err;
}

std::string Server::Metrics() const { return RunProgram({"curl", "--silent", "--noproxy", "*", metrics_url_}).out; }

double Server::Metric(const std::string& series) const {
  const std::string metrics = Metrics();
  const size_t at = metrics.find("\n" + series + " ");
  if (at == std::string::npos) throw std::runtime_error("there is no series " + series);
  return std::stod(metrics.substr(at + series.size() + 2));
}

bool Server::Reports(const std::string& line) const {
  return Eventually([&] { return Metrics().contains("\n" + line + "\n"); });
}

bool Server::HasEnded(int count, const std::string& reason) const {
  const std::string end = fmt::format("method=\"OptimizeStream\",reason=\"{}\"}} {}\n", reason, count);
  return Eventually([&] { return Metrics().contains(end); });
}

std::vector<std::string> Server::SpooledFiles() const {
  std::vector<std::string> files = ListFiles(spool_dir());
  // The workers' own folders.
  std::erase_if(files, [](const std::string& name) { return name.starts_with(".whittled-"); });
  std::vector<pid_t> processes = process_->Children();
  processes.push_back(process_->id());
  std::error_code ignored;
  for (const pid_t process : processes) {
    for (fs::directory_iterator link(fmt::format("/proc/{}/fd", process), ignored); link != fs::directory_iterator();
         link.increment(ignored)) {
      const std::string target = fs::read_symlink(*link, ignored);
      if (target.starts_with(spool_dir().string()) && !target.contains("/.whittled-")) files.push_back(target);
    }
  }
  return files;
}

bool Server::ComesToRest() const {
  const auto is_zero = [&](const char* name) { return Reports(fmt::format("whittle_{} 0", name)); };
  return std::ranges::all_of(std::array{"active_calls", "queued_jobs", "busy_workers", "spool_bytes", "inline_bytes"},
                             is_zero) &&
         Eventually([&] { return SpooledFiles().empty(); });
}

Finished Whittle(std::vector<std::string> arguments) {
  arguments.insert_range(arguments.begin(),
                         std::vector<std::string>{"env", "-u", "WHITTLE_SERVER", ProgramPath("whittle")});
  return RunProgram(std::move(arguments));
}

onnx::ModelProto LayerModel(int64_t width) {
  onnx::ModelProto model =
      ParseModel(fmt::format("g (float[N,{0}] x) => (float[N,{0}] y) {{ a = Identity(x) p = MatMul(up, down) m = "
                             "Add(w, p) y = MatMul(a, m) }}",
                             width));
  AddWeight(model, "w", {width, width});
  AddWeight(model, "up", {width, 4});
  AddWeight(model, "down", {4, width});
  return model;
}

onnx::ModelProto SlowModel() {
  constexpr int kProducts = 400;
  std::string nodes;
  for (int i = 0; i < kProducts; ++i) nodes += fmt::format("w{} = MatMul(w{}, w0)\n", i + 1, i);
  onnx::ModelProto model = ParseModel(fmt::format("g (float[1] x) => (y) {{ {} y = Add(x, w{}) }}", nodes, kProducts));
  AddWeight(model, "w0", {1024, 1024});
  return model;
}

onnx::ModelProto ChainModel(int links) {
  std::string nodes;
  for (int i = 0; i < links; ++i)
    nodes += fmt::format("a{0} = Neg(x{0}) b{0} = Neg(a{0}) x{1} = Sin(b{0})\n", i, i + 1);
  return ParseModel(fmt::format("g (float[N] x0) => (float[N] x{}) {{ {} }}", links, nodes));
}

onnx::ModelProto HeavyModel(int64_t bytes) {
  const int64_t count = bytes / 4;
  onnx::ModelProto model =
      ParseModel(fmt::format("g (float[{0}] x) => (float[{0}] y) {{ a = Identity(x) y = Add(a, w) }}", count));
  AddWeight(model, "w", {count});
  return model;
}

}  // namespace whittle::test
