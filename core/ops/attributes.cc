#include "core/ops/attributes.h"

#include "core/base/error.h"
#include "core/ops/op_def.h"

namespace whittle::ops {

bool AttributeDef::Admits(const Attribute::Content& value) const {
  if (value.index() != Blank().index()) return false;
  return kind != Kind::kFlag || std::get<int64_t>(value) == 0 || std::get<int64_t>(value) == 1;
}

Attribute::Content AttributeDef::Blank() const {
  switch (kind) {
    case Kind::kFloat:
      return 0.0F;
    case Kind::kString:
      return std::string();
    case Kind::kInts:
      return Ints();
    case Kind::kFloats:
      return std::vector<float>();
    case Kind::kTensor:
      return Tensor::OfFloats({0}, {});
    case Kind::kSparseTensor:
      return SparseTensor{.values = Tensor::OfFloats({0}, {}), .indices = Tensor::OfInts(DType::kInt64, {0}, {})};
    case Kind::kGraph:
      return static_cast<const Graph*>(nullptr);
    case Kind::kInt:
    case Kind::kFlag:
      break;
  }
  return int64_t{0};
}

const AttributeDef* AttributeDefs::Find(std::string_view name) const {
  const AttributeDef* found = std::ranges::find(*this, name, &AttributeDef::name);
  return found == end() ? nullptr : found;
}

template <class T, class Fallback>
Fallback Attributes::Read(std::string_view name, Fallback AttributeDef::* fallback) const {
  const AttributeDef* def = DefOf(row_).attributes.Find(name);
  WHITTLE_CHECK(def != nullptr && std::holds_alternative<T>(def->Blank()));
  const T* given = node_->attribute<T>(name);
  return given != nullptr ? Fallback(*given) : def->*fallback;
}

int64_t Attributes::Int(std::string_view name) const { return Read<int64_t>(name, &AttributeDef::default_int); }

float Attributes::Float(std::string_view name) const { return Read<float>(name, &AttributeDef::default_float); }

std::string_view Attributes::String(std::string_view name) const {
  return Read<std::string>(name, &AttributeDef::default_string);
}

}  // namespace whittle::ops
