#include "core/quantize/weights.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "core/base/cancellation.h"
#include "core/ops/op_def.h"
#include "core/ops/views.h"
#include "core/tensor/magnitudes.h"

namespace whittle::quantize {
namespace {

using Role = Site::Role;

bool IsReal(DType dtype) { return dtype == DType::kFloat || IsHalf(dtype); }

// Folding leaves these two in front of a weight where they would make the model grow.
bool PassesWeightOn(const Node& node) {
  const Value& x = *node.input(0);
  if (node.op() == Op::kCast) return IsHalf(x.dtype()) && node.output(0)->dtype() == DType::kFloat;
  return node.op() == Op::kTranspose && x.shape() != nullptr && x.shape()->size() == 2 &&
         node.attribute_or("perm", Ints{1, 0}) == Ints{1, 0};
}

bool IsPassedOn(const Value& value) {
  const Node* producer = value.producer();
  return producer != nullptr && producer->input(0) != nullptr && PassesWeightOn(*producer);
}

struct Source {
  const Value* constant;
  bool is_transposed = false;
};

std::optional<Source> SourceOf(const Value* operand) {
  Source source{operand};
  for (; source.constant != nullptr && IsPassedOn(*source.constant);
       source.constant = source.constant->producer()->input(0))
    source.is_transposed = source.is_transposed != (source.constant->producer()->op() == Op::kTranspose);
  const Value* found = source.constant;
  if (found == nullptr || found->role() != Value::Role::kConstant || !IsReal(found->dtype())) return std::nullopt;
  const Tensor& tensor = *found->contents();
  // A few numbers would gain less than the nodes that restore them cost.
  return tensor.is_small() || tensor.shape().size() < 2 ? std::nullopt : std::optional(source);
}

std::optional<Role> RoleOf(const Node& node, size_t slot, size_t rank) {
  if (node.op() == Op::kGather)
    return slot == 0 && rank == 2 && node.attribute_or<int64_t>("axis", 0) % 2 == 0 ? std::optional(Role::kLookup)
                                                                                    : std::nullopt;
  const bool is_plain = node.op() == Op::kMatMul || (node.op() == Op::kGemm && !ops::Gemm(node).transposes_a());
  if (is_plain && slot == 1 && rank == 2 && !node.input(0)->is_constant()) return Role::kProduct;
  // The other operands of a layer are biases and states.
  const size_t last_weight = ops::NameHasTrait(node, ops::Trait::kRecurrent) ? 2 : 1;
  const bool is_layer = ops::IsProduct(node) || node.op() == Op::kMsFusedConv;
  return is_layer && node.op() != Op::kAttention && slot <= last_weight ? std::optional(Role::kOther) : std::nullopt;
}

Matrix MatrixAt(const Site& site, const Source& source) {
  const Tensor& tensor = *source.constant->contents();
  const Ints& shape = tensor.shape();
  if (site.role == Role::kOther) {
    const int64_t rows = site.node->op_type().contains("Conv") ? shape.front() : tensor.count() / shape.back();
    return {.tensor = tensor, .rows = rows, .k = tensor.count() / rows};
  }
  const bool takes_columns = site.role == Role::kProduct && !ops::Gemm(*site.node).transposes_b();
  const bool is_transposed = takes_columns != source.is_transposed;
  return {tensor, shape[is_transposed ? 1 : 0], shape[is_transposed ? 0 : 1], is_transposed};
}

// Embeddings are added up, normalized or multiplied by weights. A table of angles, boxes or indices is used otherwise,
// and the few rows that a measuring run reads would say little about the others.
bool IsUsedAsEmbedding(const Value& rows, int depth = 0) {
  constexpr int kMaxDepth = 8;
  return depth > kMaxDepth || std::ranges::all_of(rows.uses(), [&](const Use& use) {
           const Node& user = use.user();
           if (ops::MovesData(user) || user.op() == Op::kConcat)
             return user.output(0) == nullptr || IsUsedAsEmbedding(*user.output(0), depth + 1);
           if (user.op() == Op::kCast) return IsFloatingPoint(user.output(0)->dtype());
           return user.op_type() != "RotaryEmbedding" && !ops::NameHasTrait(user, ops::Trait::kOrdersValues);
         });
}

// Its scales would be those of its stored rows, which this product adds up.
bool ScalesAlongItsSum(const Site& site) {
  return site.role == Role::kOther && site.slot == 1 && site.node->op() == Op::kGemm &&
         !ops::Gemm(*site.node).transposes_b();
}

// Sines and cosines reach 1, and never pass it.
bool HoldsAngles(const Weight& weight) { return weight.profile.largest == 1 && !weight.Has(Role::kProduct); }

class Finder {
 public:
  Finder(const convert::Holds& holds, const std::stop_token& stop_token) : holds_(holds), stop_token_(stop_token) {}

  Result<std::vector<Weight>> Run(const Model& model) && {
    for (const Node* node : NodesUnder(model.graph(), Sealed::kSkip)) {
      for (size_t slot = 0; slot < node->input_count(); ++slot) Consider(*node, slot);
    }
    for (Weight& weight : weights_) {
      WHITTLE_TRY(CheckNotCancelled(stop_token_));
      weight.profile = WHITTLE_TRY(ProfileOf(weight.matrix));
      weight.kept_because = ReasonToKeep(weight);
    }
    KeepWhatSharesWithKept();
    return Tie();
  }

 private:
  void Consider(const Node& node, size_t slot) {
    const std::optional<Source> source = SourceOf(node.input(slot));
    const std::optional<Role> role = source ? RoleOf(node, slot, source->constant->shape()->size()) : std::nullopt;
    if (!source || !role || (role == Role::kOther && source->is_transposed)) return;
    const Site site{.node = &node, .slot = slot, .role = *role};
    Matrix matrix = MatrixAt(site, *source);
    const auto key = std::tuple(source->constant->id(), matrix.rows, matrix.is_transposed, role == Role::kOther);
    const auto [entry, is_new] = numbers_.emplace(key, weights_.size());
    if (is_new) weights_.push_back({.name = source->constant->name(), .matrix = std::move(matrix)});
    weights_[entry->second].sites.push_back(site);
    sites_.emplace(node.id(), slot);
  }

  static const Value& ConstantOf(const Weight& weight) {
    return *SourceOf(&weight.sites.front().operand()).value_or(Source()).constant;
  }

  bool IsReadBySitesAlone(const Value& value) const {
    return !value.is_pinned() && std::ranges::all_of(value.uses(), [&](const Use& use) {
      const Node& user = use.user();
      return sites_.contains({user.id(), use.slot()}) || (PassesWeightOn(user) && IsReadBySitesAlone(*user.output(0)));
    });
  }

  const char* ReasonToKeep(const Weight& weight) const {
    if (const char* reason = holds_.On(ConstantOf(weight))) return reason;
    for (const Site& site : weight.sites) {
      if (const char* reason = holds_.On(*site.node)) return reason;
      if (ScalesAlongItsSum(site))
        return "its product transposes the other operand, which OpenVINO would then get wrong";
      if (site.role == Role::kLookup && (!IsUsedAsEmbedding(*site.node->output(0)) || HoldsAngles(weight)))
        return "it is a table of angles, indices or the like, and no embedding";
    }
    if (!std::isfinite(weight.profile.largest)) return "it holds NaN or infinity";
    if (weight.profile.largest > kMaxMagnitude) return "it holds a mask or another huge number";
    return IsReadBySitesAlone(ConstantOf(weight)) ? nullptr : "another node needs its floats";
  }

  // A quantized copy beside the floats would only add to the size.
  void KeepWhatSharesWithKept() {
    std::map<size_t, const char*> reasons;
    for (const Weight& weight : weights_) {
      if (weight.is_kept()) reasons.emplace(ConstantOf(weight).id(), weight.kept_because);
    }
    for (Weight& weight : weights_) {
      if (const auto found = reasons.find(ConstantOf(weight).id()); found != reasons.end())
        weight.kept_because = found->second;
    }
  }

  Result<std::vector<Weight>> Tie() {
    std::vector<Weight> tied;
    std::map<std::tuple<uint64_t, int64_t, int64_t, DType>, size_t> firsts;
    for (Weight& weight : weights_) {
      const Matrix& matrix = weight.matrix;
      const auto key = std::tuple(weight.profile.fingerprint, matrix.rows, matrix.k, matrix.tensor.dtype());
      const bool may_tie = !weight.is_kept() && !weight.Has(Role::kOther);
      const size_t first = may_tie ? firsts.emplace(key, tied.size()).first->second : tied.size();
      if (first < tied.size() && WHITTLE_TRY(AreEqual(tied[first].matrix, matrix))) {
        tied[first].sites.append_range(weight.sites);
        ++tied[first].copies;
      } else {
        tied.push_back(std::move(weight));
      }
    }
    return tied;
  }

  const convert::Holds& holds_;
  const std::stop_token& stop_token_;
  std::vector<Weight> weights_;
  std::map<std::tuple<size_t, int64_t, bool, bool>, size_t> numbers_;
  std::set<std::pair<size_t, size_t>> sites_;  // By node id and slot.
};

}  // namespace

bool Weight::Has(Site::Role role) const { return std::ranges::contains(sites, role, &Site::role); }

Result<std::vector<Weight>> FindWeights(const Model& model, const convert::Holds& holds,
                                        const std::stop_token& stop_token) {
  return Finder(holds, stop_token).Run(model);
}

}  // namespace whittle::quantize
