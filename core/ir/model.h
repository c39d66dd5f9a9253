#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <memory_resource>
#include <span>
#include <string>
#include <vector>

#include "core/ir/graph.h"
#include "core/sym/symbol_table.h"

namespace whittle {

struct ModelHeader {
  // Zero if the domain is not imported.
  int64_t OpsetOf(std::string_view domain) const;
  // Does nothing if the domain is imported already.
  void Import(const std::string& domain, int64_t version);
  // Below IR 4 every initializer is also listed as an input, and is a constant all the same.
  bool lists_initializers_as_inputs() const { return ir_version < 4; }

  int64_t ir_version = 0;
  std::vector<OpsetImport> opsets;
  bool has_training_graphs = false;  // They are among the extras.
  std::string producer;              // For display. The fields themselves are in `extras`.
  std::string extras;                // The ModelProto's other fields, serialized.
};

// Owns the graphs, nodes and values of a model, at stable addresses and with dense ids. They show
// themselves as const to everyone, so only the holder of a Model& can edit, and each edit keeps the use
// lists whole. An edit costs in proportion to what it touches.
class Model {
 public:
  Model() = default;
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model() = default;

  // Each node and value of the copy has the id of its original. The two share their tensors' bytes.
  std::unique_ptr<Model> Clone() const;

  ModelHeader& header() { return header_; }
  const ModelHeader& header() const { return header_; }
  const Graph& graph() const { return *main_; }
  const std::deque<Function>& functions() const { return functions_; }
  std::deque<Function>& functions() { return functions_; }
  SymbolTable& symbols() { return symbols_; }
  // Ids are below these, for side tables.
  size_t node_id_limit() const { return nodes_.size(); }
  size_t value_id_limit() const { return values_.size(); }

  // About the bytes that the nodes and constants take in a file. It is kept up by every edit, and its
  // changes lean towards growth.
  int64_t estimated_bytes() const { return estimated_bytes_; }
  static int64_t EstimateBytes(const Node& node);
  // What the value takes, or would take, as a constant.
  int64_t EstimateBytes(const Value& value) const;

  const Graph& NewGraph(bool is_sealed, std::string extras);
  void SetMainGraph(const Graph& graph) { main_ = &graph; }
  Function& NewFunction() { return functions_.emplace_back(); }
  const Value& AddInput(const Graph& graph, std::string name, Type type);
  const Value& AddVariable(const Graph& graph, std::string name, Type type);
  void SetOutputs(const Graph& graph, std::vector<Port> ports, std::span<const Value* const> values);

  // A new constant or node is in no graph, and is no use of its inputs, until it is inserted.
  const Value& NewConstant(std::string name, Tensor tensor);
  const Node& NewNode(Operation operation);
  // With no name, the slot is left out.
  const Value* AddOutput(const Node& node, std::optional<std::string> name);
  void SetInputs(const Node& node, std::span<const Value* const> inputs);
  void AddAttribute(const Node& node, Attribute attribute);
  void SetOp(const Node& node, Op op);
  void Insert(const Value& constant, const Graph& graph);
  void InsertBefore(const Node& node, const Node& position);
  // Makes a node with one output, and inserts it.
  const Value& InsertNew(Operation operation, std::span<const Value* const> inputs, std::string output_name,
                         const Node& position);

  void Rename(const Value& value, std::string name);
  void Rename(const Node& node, std::string name);
  void Declare(const Value& value, Declaration declaration);
  void DeclareOutput(const Graph& graph, size_t slot, Declaration declaration);
  void SetInitial(const Value& value, Initial initial);
  void Pin(const Value& value);

  void SetFacts(const Value& value, Facts facts);
  // A Return stands for the owner of its graph.
  void MarkStale(const Node& node);
  void MarkFresh(const Node& node);

  // Makes a node of a graph compute the same outputs in another way. It becomes stale, and must keep its bodies.
  void ReplaceOperation(const Node& node, Operation operation, std::span<const Value* const> inputs);
  // Makes constants of the main graph's inputs that have a dense default, unless they are pinned.
  void FreezeDefaults();
  // No node may call one of them, but in the body of another.
  void EraseFunctions(const std::function<bool(const Function&)>& is_unused);
  // The users become stale.
  void ReplaceUses(const Value& old_value, const Value& replacement);
  // Moves the nodes and initializers of a subgraph out of it, to just before its owner.
  void Hoist(const Graph& body);
  // Erases a node whose outputs have no uses, with its bodies. Returns the values that lost a use.
  std::vector<const Value*> Erase(const Node& node);
  // Erases a constant, a variable or an input that has no uses.
  void Erase(const Value& initializer);

 private:
  Value& Edit(const Value& value) { return values_[value.id_]; }
  Node& Edit(const Node& node) { return nodes_[node.id_]; }
  Graph& Edit(const Graph& graph) { return graphs_[graph.id_]; }

  // The part of this model that has the id of one of another's. Null for null.
  template <class Part>
  Part* Counterpart(const Part* part) {
    return part == nullptr ? nullptr : &Edit(*part);
  }
  void CopyFrom(const Graph& original);
  void CopyFrom(const Node& original);
  void CopyFrom(const Value& original);

  Value& NewValue(std::string name, Value::Role role);
  void Enter(Node& node, Node& position);
  void Drop(Node& node, std::vector<const Value*>& released);
  static void Leave(Node& node);
  static void Link(Use& use);
  static void Unlink(Use& use);

  ModelHeader header_;
  SymbolTable symbols_;
  std::deque<Graph> graphs_;
  // Every pass walks the nodes. From the heap they would lie scattered, and each step would wait for memory.
  std::pmr::monotonic_buffer_resource node_memory_;
  std::pmr::monotonic_buffer_resource value_memory_;
  std::pmr::deque<Node> nodes_{&node_memory_};
  std::pmr::deque<Value> values_{&value_memory_};
  std::deque<Function> functions_;
  const Graph* main_ = nullptr;
  int64_t estimated_bytes_ = 0;
};

}  // namespace whittle
