// Turns ONNX's text syntax on standard input into a model on standard output.

#include <onnx/defs/parser.h>

#include <iostream>
#include <iterator>

int main() try {
  const std::string text(std::istreambuf_iterator<char>(std::cin), {});
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, text.c_str());
  if (!status.IsOK()) throw std::runtime_error(status.ErrorMessage());
  return model.SerializeToOstream(&std::cout) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "text-to-onnx: " << error.what() << '\n';
  return 1;
}
