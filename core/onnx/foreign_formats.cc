#include "core/onnx/foreign_formats.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <string>

namespace whittle {
namespace {

using std::operator""sv;

struct Signature {
  size_t offset;
  std::string_view magic;
  ForeignFormat format;
};

constexpr std::string_view kUnpack = "unpack it first";

constexpr auto kSignatures = std::to_array<Signature>({
    {0, "version https://git-lfs", {"a Git LFS pointer", "fetch the real file with `git lfs pull`"}},
    {0, "PK\3\4", {"a zip archive, such as a PyTorch checkpoint", "unpack it, or export it with torch.onnx.export"}},
    {0, "\x80\2", {"a Python pickle, such as a PyTorch checkpoint", "export it with torch.onnx.export"}},
    {0, "\x80\4", {"a Python pickle", "export the model in it to ONNX"}},
    {0, "GGUF", {"a GGUF file", "export the model that it was made from to ONNX"}},
    {0, "\x89HDF", {"an HDF5 file, such as a Keras model", "convert it with tf2onnx"}},
    {0, "\x93NUMPY", {"a NumPy array", "give the .onnx file"}},
    {0, "\x1f\x8b", {"a gzip archive", kUnpack}},
    {0, "\xfd\x37zXZ", {"an xz archive", kUnpack}},
    {0, "\x28\xb5\x2f\xfd", {"a zstd archive", kUnpack}},
    {257, "ustar", {"a tar archive", kUnpack}},
    {4, "TFL3", {"a TensorFlow Lite model", "convert it with tf2onnx"}},
    {4, "ORTM", {"a model in ONNX Runtime's own .ort format", "give the .onnx file that it was made from"}},
    {4, "\0\0\0\0{\""sv, {"a safetensors file, with weights but no graph", "export the model to ONNX"}},
});

bool IsText(std::string_view head) {
  return std::ranges::all_of(head, [](unsigned char c) { return c >= ' ' || std::isspace(c) != 0; });
}

}  // namespace

std::optional<ForeignFormat> RecognizeForeignFormat(std::string_view head) {
  for (const Signature& signature : kSignatures) {
    if (head.substr(std::min(signature.offset, head.size())).starts_with(signature.magic)) return signature.format;
  }
  if (!IsText(head)) return std::nullopt;
  std::string lower(head);
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  if (lower.contains("<html") || lower.contains("<!doctype html")) {
    return ForeignFormat{"an HTML page", "download the file itself, not the page that shows it"};
  }
  return ForeignFormat{"a text file", "give the binary .onnx file"};
}

}  // namespace whittle
