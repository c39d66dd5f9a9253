// The parts of a model. All of them are read-only here: every edit goes through Model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/ir/op.h"
#include "core/ir/type.h"
#include "core/tensor/tensor.h"

namespace whittle {

class Graph;
class Node;
class Value;
struct Function;

// Walks an intrusive list whose items have next().
template <class Item>
class Chain {
 public:
  struct Iterator {
    using value_type = Item;
    using difference_type = ptrdiff_t;
    const Item& operator*() const { return *item; }
    Iterator& operator++() { return item = item->next(), *this; }
    Iterator operator++(int) { return {std::exchange(item, item->next())}; }
    bool operator==(const Iterator&) const = default;
    const Item* item = nullptr;
  };

  Chain(const Item* first, const Item* end) : first_(first), end_(end) {}
  Iterator begin() const { return {first_}; }
  Iterator end() const { return {end_}; }

 private:
  const Item* first_;
  const Item* end_;
};

// One operand of one node. Graph outputs and reads inside subgraphs are uses like any other.
class Use {
 public:
  const Node& user() const { return *user_; }
  size_t slot() const;
  const Use* next() const { return next_; }

 private:
  friend class Model;
  friend class Node;
  Value* value_ = nullptr;
  Node* user_ = nullptr;
  Use* previous_ = nullptr;
  Use* next_ = nullptr;
};

// What holds for a value in every run that succeeds.
struct Facts {
  Type type;
  std::optional<Tensor> contents;
  // For a small integer or boolean tensor that is no constant. Some may be unknown, but not all.
  std::optional<Shape> elements;
  // The value depends on constants alone and can be evaluated, but its node is still in the graph.
  bool is_pending = false;
  // Nothing could be inferred, so the type comes from the model's own declaration.
  bool is_declared = false;
};

// What the model says about a value in an input, output or value_info entry.
struct Declaration {
  Type type;
  std::string serialized;  // The ValueInfoProto, without its name. Empty if `type` has been changed since.
  std::string notes;       // The same, without its type either.
};

// The data of an initializer that is no constant to us: a default, a trained weight, or a sparse tensor.
using Initial = std::variant<std::monostate, Tensor, SparseTensor>;

class Value {
 public:
  enum class Role : uint8_t {
    kResult,    // A node's output.
    kInput,     // A graph's input, which may have a default.
    kConstant,  // An initializer or a Constant node.
    kVariable,  // An initializer whose contents rules may not rely on.
  };

  size_t id() const { return id_; }
  // A label, which export makes unique.
  const std::string& name() const { return name_; }
  Role role() const { return role_; }
  // Null until the value is in a graph, and after it is erased.
  const Graph* graph() const { return graph_; }
  const Node* producer() const { return producer_; }

  const Facts& facts() const { return facts_; }
  const Type& type() const { return facts_.type; }
  DType dtype() const { return type().is_tensor() ? type().dtype() : DType::kUndefined; }
  const Shape* shape() const { return type().is_tensor() ? type().shape() : nullptr; }
  const Tensor* contents() const { return facts_.contents ? &*facts_.contents : nullptr; }
  const Tensor* small_contents() const {
    return facts_.contents && facts_.contents->is_small() ? &*facts_.contents : nullptr;
  }
  // True for a pending constant too. Small constants always have their contents.
  bool is_constant() const { return facts_.contents || facts_.is_pending; }

  const Declaration& declaration() const;
  const Initial& initial() const;
  // Something outside the graph refers to the value by name, so it may not be replaced or removed.
  bool is_pinned() const { return is_pinned_; }

  Chain<Use> uses() const { return {first_use_, nullptr}; }
  size_t use_count() const { return use_count_; }
  bool has_one_use() const { return use_count_ == 1; }
  bool is_needed() const { return use_count_ > 0 || is_pinned_; }
  // True if it is an output of its own graph or of a subgraph.
  bool is_returned() const { return return_count_ > 0; }

 private:
  friend class Model;
  size_t id_ = 0;
  std::string name_;
  Role role_ = Role::kResult;
  bool is_pinned_ = false;
  Graph* graph_ = nullptr;
  Node* producer_ = nullptr;
  Facts facts_;
  std::unique_ptr<const Declaration> declaration_;
  std::unique_ptr<const Initial> initial_;
  Use* first_use_ = nullptr;
  size_t use_count_ = 0;
  size_t return_count_ = 0;
};

struct Attribute {
  // With no value, the attribute is of a kind that the IR does not model, and all of it is in `extras`.
  using Content = std::variant<std::monostate, int64_t, float, std::string, Ints, std::vector<float>, Tensor,
                               SparseTensor, const Graph*, std::vector<const Graph*>>;

  std::string name;
  Content value;
  std::string extras;  // The AttributeProto's other fields, serialized.
  // In a function, the name of the call's attribute that stands in for this one. `value` then gives at most the kind.
  std::string reference;
};

// What a node does, apart from the values that it does it to.
struct Operation {
  // Of ONNX's own domain, and no call of a local function.
  bool is_standard() const { return domain.empty() && callee == nullptr; }

  Op op = Op::kOpaque;
  std::string op_type;
  std::string domain;  // Empty for the standard one.
  int64_t opset = 0;   // The version of that domain, or 0 if the model does not import it.
  const Function* callee = nullptr;
  std::string name;
  std::vector<Attribute> attributes;
  std::string extras;  // The NodeProto's other fields, serialized.
};

class Node {
 public:
  size_t id() const { return id_; }
  const Operation& operation() const { return operation_; }
  Op op() const { return operation_.op; }
  const std::string& op_type() const { return operation_.op_type; }
  int64_t opset() const { return operation_.opset; }
  // Null until the node is in a graph, and after it is erased.
  const Graph* graph() const { return graph_; }
  const Node* next() const { return next_; }
  // Its outputs' facts have not been derived since its inputs' changed.
  bool is_stale() const { return is_stale_; }

  // An operand that is left out, or past the end, is null.
  size_t input_count() const { return inputs_.size(); }
  const Value* input(size_t slot) const { return slot < inputs_.size() ? inputs_[slot].value_ : nullptr; }
  std::vector<const Value*> inputs() const;
  const Value* output(size_t slot) const { return slot < outputs_.size() ? outputs_[slot] : nullptr; }
  std::span<const Value* const> outputs() const { return outputs_; }
  bool is_needed() const;
  bool has_pinned_output() const;

  const Attribute* FindAttribute(std::string_view name) const;
  // Null if the attribute is absent or of another kind.
  template <class T>
  const T* attribute(std::string_view name) const {
    const Attribute* found = FindAttribute(name);
    return found == nullptr ? nullptr : std::get_if<T>(&found->value);
  }
  template <class T>
  T attribute_or(std::string_view name, const T& fallback) const {
    const T* found = attribute<T>(name);
    return found == nullptr ? fallback : *found;
  }
  std::vector<const Graph*> bodies() const;

 private:
  friend class Model;
  friend class Use;
  size_t id_ = 0;
  Operation operation_;
  std::vector<Use> inputs_;
  std::vector<const Value*> outputs_;
  Graph* graph_ = nullptr;
  Node* previous_ = nullptr;
  Node* next_ = nullptr;
  bool is_stale_ = true;
};

// A graph output's name belongs to the graph, whichever value it returns.
struct Port {
  std::string name;
  Declaration declaration;
};

class Graph {
 public:
  // The node that holds this graph, if it is a subgraph.
  const Node* owner() const { return owner_; }
  // The body of a function or of an opaque node, which passes through untouched.
  bool is_sealed() const { return is_sealed_; }
  // The GraphProto's other fields, serialized.
  const std::string& extras() const { return extras_; }

  std::span<const Value* const> inputs() const { return inputs_; }
  // Constants and variables.
  std::vector<const Value*> initializers() const;
  // In topological order, without the Return.
  Chain<Node> nodes() const { return {first_, return_}; }
  const Node& return_node() const { return *return_; }
  std::span<const Port> ports() const { return ports_; }

  // True if `other` is this graph or lies inside it.
  bool Encloses(const Graph& other) const;

 private:
  friend class Model;
  size_t id_ = 0;
  Node* owner_ = nullptr;
  bool is_sealed_ = false;
  std::string extras_;
  std::vector<const Value*> inputs_;
  std::vector<const Value*> initializers_;  // Erased and moved ones stay listed.
  Node* first_ = nullptr;
  Node* return_ = nullptr;
  std::vector<Port> ports_;
};

struct OpsetImport {
  std::string domain;  // Empty for the standard one.
  int64_t version = 0;
  std::string extras;
};

struct Function {
  std::string domain;
  std::string name;
  const Graph* body = nullptr;
  std::vector<OpsetImport> opsets;
  std::vector<std::string> attribute_names;  // Of those with no default.
  std::vector<Attribute> defaults;           // For reading only: they are among the extras.
  std::string extras;                        // The FunctionProto's other fields, serialized.
};

// The nodes of a graph at every depth, each after those of its bodies. Sealed bodies count if asked for.
enum class Sealed : uint8_t { kSkip, kInclude };
std::vector<const Node*> NodesUnder(const Graph& graph, Sealed sealed);
// The graph and those inside it, outermost first.
std::vector<const Graph*> GraphsUnder(const Graph& graph, Sealed sealed);
// The innermost graph that encloses both. They must lie in one model or function.
const Graph& CommonGraph(const Graph& first, const Graph& second);

// Names a node in a message, as in "Gather 'embed'".
std::string Describe(const Node& node);

}  // namespace whittle
