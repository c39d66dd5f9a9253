#include "core/passes/fingerprints.h"

#include <algorithm>
#include <array>

#include "core/ops/op_def.h"
#include "kernels/api/overloaded.h"

namespace whittle {
namespace {

// Each part goes in with its length, so that no two lists of parts give one key.
class Key {
 public:
  template <class T>
  void Add(std::span<const T> items) {
    const size_t size = items.size_bytes();
    text_.append(reinterpret_cast<const char*>(&size), sizeof(size));
    text_.append(reinterpret_cast<const char*>(items.data()), size);
  }
  void Add(std::string_view text) { Add(std::span(text)); }
  void Add(int64_t number) { Add(std::span<const int64_t>(&number, 1)); }

  void AddHead(const Tensor& tensor) {
    Add(static_cast<int64_t>(tensor.dtype()));
    Add(std::span(tensor.shape()));
    for (const std::string& text : tensor.strings()) Add(text);
    if (tensor.bytes().file() == nullptr) Add(tensor.bytes().view());
  }

  // False for a kind that is not compared.
  bool Add(const Attribute& attribute) {
    Add(attribute.name);
    Add(attribute.extras);
    Add(static_cast<int64_t>(attribute.value.index()));
    return std::visit(kernels::Overloaded{
                          [](std::monostate) { return true; },
                          [&](const int64_t& value) { return Add(value), true; },
                          [&](const float& value) { return Add(std::span(&value, 1)), true; },
                          [&](const std::string& value) { return Add(value), true; },
                          [&](const Ints& values) { return Add(std::span(values)), true; },
                          [&](const std::vector<float>& values) { return Add(std::span(values)), true; },
                          [&](const Tensor& value) { return AddHead(value), value.bytes().file() == nullptr; },
                          [](const auto& /*sparse or graph*/) { return false; },
                      },
                      attribute.value);
  }

  std::string& text() { return text_; }

 private:
  std::string text_;
};

}  // namespace

Result<std::optional<std::string>> FingerprintOf(const Tensor& tensor) {
  constexpr int64_t kSampleBytes = 64;
  if (tensor.dtype() != DType::kString && BitWidth(tensor.dtype()) == 0) return std::nullopt;
  Key key;
  key.AddHead(tensor);
  const Bytes& bytes = tensor.bytes();
  if (bytes.file() == nullptr) return std::move(key.text());
  std::array<std::byte, kSampleBytes> sample{};
  for (const int64_t offset : {int64_t{0}, (bytes.size() - kSampleBytes) / 2, bytes.size() - kSampleBytes}) {
    WHITTLE_TRY(bytes.ReadAt(offset, sample));
    key.Add(std::span<const std::byte>(sample));
  }
  return std::move(key.text());
}

std::optional<std::string> FingerprintOf(const Node& node) {
  const Operation& operation = node.operation();
  // Random operators draw apart. TensorRT fuses a QDQ pair into its consumer, so each consumer needs its own.
  if (operation.callee != nullptr || ops::NameHasTrait(node, ops::Trait::kRandom | ops::Trait::kQuantizes))
    return std::nullopt;
  Key key;
  key.Add(operation.domain);
  key.Add(operation.op_type);
  Ints inputs;
  for (const Value* input : node.inputs()) inputs.push_back(input == nullptr ? -1 : static_cast<int64_t>(input->id()));
  if (ops::HasTrait(node.op(), ops::Trait::kCommutative)) std::ranges::sort(inputs);
  key.Add(std::span<const int64_t>(inputs));
  std::string present;
  for (const Value* output : node.outputs()) present += output == nullptr ? '-' : '+';
  key.Add(present);
  std::vector<const Attribute*> attributes;
  for (const Attribute& attribute : operation.attributes) attributes.push_back(&attribute);
  std::ranges::sort(attributes, {}, &Attribute::name);
  if (!std::ranges::all_of(attributes, [&](const Attribute* attribute) { return key.Add(*attribute); }))
    return std::nullopt;
  return std::move(key.text());
}

}  // namespace whittle
