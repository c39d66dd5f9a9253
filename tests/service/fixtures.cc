#include "tests/service/fixtures.h"

#include <fmt/format.h>

namespace whittle::test {
namespace {

std::string RestOfLine(const std::string& text, const std::string& start) {
  const size_t from = text.find(start) + start.size();
  return text.substr(from, text.find('\n', from) - from);
}

}  // namespace

Server::Server(const std::vector<std::string>& flags) {
  std::vector<std::string> words = {"env",         "WHITTLED_WORKERS=1", ProgramPath("whittled"),
                                    "--listen",    "127.0.0.1:0",        "--metrics-listen",
                                    "127.0.0.1:0", "--spool-dir",        spool_.path()};
  words.append_range(flags);
  process_ = std::make_unique<Process>(words);
  if (!Eventually([&] { return process_->err().contains("/metrics\n"); })) throw std::runtime_error(process_->err());
  address_ = RestOfLine(process_->err(), "listening on ");
  metrics_url_ = RestOfLine(process_->err(), "metrics on ");
}

std::string Server::Metrics() const { return RunProgram({"curl", "--silent", "--noproxy", "*", metrics_url_}).out; }

bool Server::Reports(const std::string& line) const {
  return Eventually([&] { return Metrics().contains("\n" + line + "\n"); });
}

std::vector<std::string> Server::SpooledFiles() const {
  std::vector<std::string> files = ListFiles(spool_.path());
  std::erase_if(files, [](const std::string& name) { return !name.contains('/'); });
  return files;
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

}  // namespace whittle::test
