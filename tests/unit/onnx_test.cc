// Import and export: what survives, where weights go, and what is refused.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/support/models.h"
#include "tests/support/runtime.h"

namespace whittle::test {
namespace {

using onnx::ModelProto;
using onnx::TensorProto;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;

ModelProto Layer() {
  ModelProto model = ParseModel(
      "g (float[N,64] x) => (float[N,64] y) { a = Identity(x) p = MatMul(a, w) q = MatMul(p, v) y = Add(q, b) }");
  AddWeight(model, "w", {64, 64});
  AddWeight(model, "v", {64, 64});
  AddWeight(model, "b", {64});
  return model;
}

std::string Refusal(const ModelProto& model, Files files = {}) {
  files["model.onnx"] = model.SerializeAsString();
  const auto result = TryOptimize(files);
  return result                                           ? "accepted"
         : result.error().reason == Reason::kModelInvalid ? result.error().message
                                                          : "another reason";
}

TEST(RoundTrip, AnEmptyTensorIsWrittenWithNoData) {
  ModelProto model = ParseModel("g (float[2] x) => (y) { y = Concat <axis = 0> (x, none) }");
  AddWeight(model, "none", {0}).set_raw_data("");
  const TensorProto written = Optimize(model, {.only = {"prune"}}).model().graph().initializer(0);
  EXPECT_EQ(written.dims(0), 0);
  EXPECT_FALSE(written.has_raw_data());
}

TEST(RoundTrip, EveryElementTypeKeepsItsBytes) {
  ModelProto model = ParseModel(R"(<ir_version: 13, opset_import: ["" : 25]> g () => () {})");
  for (int type = TensorProto::FLOAT; type <= TensorProto::INT2 + 1; ++type) {
    for (const int64_t count : {1, 5, 20001}) {
      TensorProto& tensor = *model.mutable_graph()->add_initializer();
      tensor.add_dims(count);
      tensor.set_data_type(type);
      tensor.set_name("t" + std::to_string(model.graph().initializer_size()));
      for (int i = 0; type == TensorProto::STRING && i < count; ++i) tensor.add_string_data(std::to_string(i));
      const int64_t size = type > TensorProto::INT2 ? 3 * count + 1 : PackedSize(static_cast<DType>(type), count);
      if (type != TensorProto::STRING) tensor.set_raw_data(std::string(size, static_cast<char>(type)));
      model.mutable_graph()->add_output()->set_name(tensor.name());
    }
  }
  EXPECT_TRUE(Optimize(model).model().SerializeAsString() == model.SerializeAsString());
}

TEST(RoundTrip, TypedFieldsBecomeTheSameValues) {
  const ModelProto model = ParseModel(R"(g () => (a, b, c, d, e, f) <int8[2] a = {-1, 2}, float16[1] b = {15360},
      uint64[1] c = {18446744073709551615}, double[1] d = {0.1}, bool[2] e = {1, 0}, uint32[1] f = {4000000000}> {})");
  EXPECT_EQ(Difference(model.SerializeAsString(), Optimize(model).bytes(), {{}}, Tolerance::kNone), "");
}

TEST(RoundTrip, SmallIntegersStayVarints) {
  ModelProto model = ParseModel("g (int64[1] x) => (y) <int64[1] k = {1}> { y = Add(x, k) }");
  model.mutable_graph()->mutable_initializer(0)->set_dims(0, 500000);
  model.mutable_graph()->mutable_initializer(0)->mutable_int64_data()->resize(500000, 7);
  EXPECT_LE(Optimize(model).bytes().size(), model.ByteSizeLong());
}

TEST(RoundTrip, NotesAndUnknownFieldsSurvive) {
  ModelProto model = Layer();
  auto& graph = *model.mutable_graph();
  std::vector<std::string> marks;
  const auto mark = [&](auto& part) {
    part.mutable_unknown_fields()->AddLengthDelimited(1000,
                                                      marks.emplace_back("unknown " + std::to_string(marks.size())));
    part.set_doc_string(marks.emplace_back("doc " + std::to_string(marks.size())));
    part.add_metadata_props()->set_value(marks.emplace_back("metadata " + std::to_string(marks.size())));
  };
  graph.add_value_info()->set_name("p");
  for (auto* info : {graph.mutable_input(0), graph.mutable_output(0), graph.mutable_value_info(0)}) mark(*info);
  mark(model);
  mark(graph);
  mark(*graph.mutable_node(1));
  mark(*graph.mutable_initializer(0));
  const Optimized result = Optimize(model);
  EXPECT_EQ(result.Count("Identity"), 0);
  for (const std::string& text : marks) EXPECT_TRUE(result.bytes().contains(text)) << text;
}

TEST(RoundTrip, FunctionsAndUnknownOperatorsPassThrough) {
  const ModelProto model = ParseModel(R"(<ir_version: 10, opset_import: ["" : 21, "local" : 1, "vendor" : 3]>
      g (float[2] x) => (float[2] y) <float[2] a> {
        a = local.Scale <factor = 2.0> (x)
        y = vendor.Search <names = ["p", "q"], kind = float[1], step = b (float[2] x) => (float[2] o) { t = Identity(x) o = Add(t, a) }> (a)
      }
      <domain: "local", opset_import: ["" : 21]>
      Scale <factor> (v) => (o) { k = Constant <value_float: float = @factor> () same = Identity(v) o = Mul(same, k) })");
  // The parser gives every node a domain, and export leaves the empty one out.
  const auto without_empty_domains = [](const ModelProto& proto) {
    std::string text = proto.DebugString();
    std::erase(text, ' ');
    for (size_t at = 0; (at = text.find("domain:\"\"\n")) != std::string::npos;) text.erase(at, 10);
    return text.substr(text.find("ir_version"));
  };
  EXPECT_EQ(without_empty_domains(Optimize(model, {.skip = {"functions"}}).model()), without_empty_domains(model));
}

TEST(RoundTrip, ASparseConstantFoldsAndASparseInitializerStays) {
  onnx::SparseTensorProto sparse;
  const ModelProto parts = ParseModel("g () => () <float[2] s = {5, 6}, int64[2,2] i = {0, 1, 1, 2}> {}");
  *sparse.mutable_values() = parts.graph().initializer(0);
  *sparse.mutable_indices() = parts.graph().initializer(1);
  sparse.add_dims(2);
  sparse.add_dims(3);
  ModelProto model = ParseModel("g () => (float[2,3] y) { k = Constant () y = Add(k, s) }");
  *model.mutable_graph()->add_sparse_initializer() = sparse;
  auto& attribute = *model.mutable_graph()->mutable_node(0)->add_attribute();
  attribute.set_name("sparse_value");
  attribute.set_type(onnx::AttributeProto::SPARSE_TENSOR);
  *attribute.mutable_sparse_tensor() = sparse;

  const Optimized result = Optimize(model);
  EXPECT_EQ(result.model().graph().node_size(), 1);
  EXPECT_EQ(result.model().graph().sparse_initializer(0).values().name(), "s");
  EXPECT_THAT(test::Run(result.bytes(), {{}}).value()[0][0].values, ElementsAre(0, 10, 0, 0, 0, 12));
}

TEST(RoundTrip, ValuesThatAnnotationsAndTrainingNameStay) {
  ModelProto model = ParseModel(R"(g (float x) => (float y) <float w = {2}, float scale = {0.5}> {
      noted = Identity(x) k = Neg(w) y = Mul(noted, k) })");
  auto& annotation = *model.mutable_graph()->add_quantization_annotation();
  annotation.set_tensor_name("noted");
  annotation.add_quant_parameter_tensor_names()->set_value("scale");
  model.add_training_info()->add_update_binding()->set_key("w");
  const Optimized result = Optimize(model);
  EXPECT_EQ(result.summary.output.size.nodes, 3);
  EXPECT_EQ(result.model().graph().initializer_size(), 2);
  EXPECT_EQ(result.model().training_info_size(), 1);
}

TEST(RoundTrip, ValueInfoIsFreshAndKeepsTheNamesThatHold) {
  ModelProto model = ParseModel(
      "g (float[N,3] x) => (y) <float[1,3] a, float[N,?] b, float[M,3] c> { a = Relu(x) b = Exp(a) c = Sin(b) d = "
      "Cos(c) y = Abs(d) }");
  // What goes with it leaves room for the value that was not declared.
  AddWeight(model, "unused", {64});
  const ImportedModel result = Import(Optimize(model).model()).value();
  std::vector<std::string> declared;
  for (const Node& node : result.model->graph().nodes())
    declared.push_back(node.output(0)->declaration().type.ToString());
  EXPECT_THAT(declared, ElementsAre("float[?,3]", "float[N,3]", "float[?,3]", "float[?,3]", "?"));
}

TEST(RoundTrip, AnOutputMayBeListedTwice) {
  const ModelProto model = ParseModel("g (float x) => (float y, float y) { a = Neg(x) y = Neg(a) }");
  const ModelProto result = Optimize(model).model();
  EXPECT_EQ(CheckerError(result), "");
  EXPECT_EQ(result.graph().output(1).name(), "y");
}

TEST(Weights, StayRangesOfTheirFile) {
  ModelProto model = Layer();
  TensorProto& typed = *model.mutable_graph()->mutable_initializer(1);
  typed.clear_raw_data();
  typed.mutable_float_data()->resize(64 * 64, 0.5F);
  auto& constant = *model.mutable_graph()->add_node();
  constant = ParseModel("g () => (k) { k = Constant <value = float {1}> () }").graph().node(0);
  *constant.mutable_attribute(0)->mutable_t() = model.graph().initializer(0);
  const ImportedModel imported = Import(model).value();
  const auto in_file = [](const Value* value) { return value->contents()->bytes().file() != nullptr; };
  EXPECT_EQ(std::ranges::count_if(imported.model->graph().initializers(), in_file), 3);
}

TEST(Weights, GoWhereTheOptionSays) {
  const ModelProto plain = Layer();
  ModelProto model = plain;
  Files files = {{"one.bin", "pad"}};
  MoveToFile(*model.mutable_graph()->mutable_initializer(0), "one.bin", files);
  MoveToFile(*model.mutable_graph()->mutable_initializer(1), "./sub/two.bin", files);

  EXPECT_THAT(Optimize(plain).files, ElementsAre(Key("model.onnx")));
  EXPECT_THAT(Optimize(model, {}, files).files, ElementsAre(Key("model.onnx"), Key("model.onnx.data")));
  EXPECT_THAT(Optimize(plain, {.weights = Weights::kExternal, .data_file_name = "w"}).files,
              ElementsAre(Key("model.onnx"), Key("w")));
  const Optimized same = Optimize(model, {.weights = Weights::kSame}, files);
  EXPECT_THAT(same.files, ElementsAre(Key("model.onnx"), Key("one.bin"), Key("sub/two.bin")));
  EXPECT_TRUE(same.files.at("one.bin") == plain.graph().initializer(0).raw_data());
  EXPECT_TRUE(Optimize(same.model(), {.weights = Weights::kInline}, same.files).bytes() == Optimize(plain).bytes());
}

int64_t SizeOf(const Files& files) {
  int64_t size = 0;
  for (const auto& [name, bytes] : files) size += std::ssize(bytes);
  return size;
}

// Each weight is a window on one file, `stride` elements after the last.
Files Windows(int count, int64_t elements, int64_t stride) {
  std::string nodes;
  for (int i = 0; i < count; ++i) nodes += fmt::format("a{0} = Add(v{0}, w{0}) v{1} = Tanh(a{0})\n", i, i + 1);
  ModelProto model =
      ParseModel(fmt::format("g (float[{0}] v0) => (float[{0}] v{1}) {{ {2} }}", elements, count, nodes));
  ModelProto store;
  Files files = {{"data", AddWeight(store, "all", {elements + count * stride}).raw_data()}};
  for (int i = 0; i < count; ++i) {
    Files unused = {{"data", std::string(4 * i * stride, '\0')}};
    MoveToFile(AddWeight(model, fmt::format("w{}", i), {elements}), "data", unused);
  }
  files["model.onnx"] = model.SerializeAsString();
  return files;
}

TEST(Weights, GrowthIsCountedAsTheFilesLie) {
  constexpr int64_t kLarge = (1 << 18) + 1;
  for (const auto& [elements, stride] : {std::pair<int64_t, int64_t>{4, 4},
                                         {1000, 1},
                                         {1500, 1500},
                                         {1500, 1},
                                         {1500, 0},
                                         {kLarge, kLarge},
                                         {kLarge, 3}}) {
    const Files files = Windows(elements == kLarge ? 4 : 200, elements, stride);
    const Optimized result = TryOptimize(files, {.weights = Weights::kSame, .max_growth_bytes = 0}).value();
    EXPECT_LE(SizeOf(result.files), SizeOf(files)) << elements << " " << stride;
    const Options whole{.weights = Weights::kInline, .max_growth_bytes = 1 << 30};
    EXPECT_TRUE(TryOptimize(result.files, whole).value().bytes() == TryOptimize(files, whole).value().bytes());
  }
  EXPECT_THAT(TryOptimize(Windows(200, 1500, 1), {.weights = Weights::kInline}).error().message,
              HasSubstr("--max-growth"));
}

TEST(Weights, OnlyLargeOnesStartOnAPage) {
  constexpr int64_t kLarge = (1 << 18) + 1;
  EXPECT_EQ(TryOptimize(Windows(2, 1500, 1500)).value().files.at("model.onnx.data").size(), 12000);
  EXPECT_EQ(TryOptimize(Windows(2, kLarge, kLarge)).value().files.at("model.onnx.data").size(),
            (1 << 20) + 4096 + 4 * kLarge);
}

TEST(Refusals, NameTheirCause) {
  const auto spoilt = [](const auto& spoil) {
    ModelProto model = Layer();
    spoil(*model.mutable_graph());
    return Refusal(model);
  };
  EXPECT_THAT(spoilt([](auto& g) { g.mutable_node(1)->set_input(0, "q"); }), HasSubstr("cycle"));
  EXPECT_THAT(spoilt([](auto& g) { g.mutable_node(1)->set_input(0, "no\nwhere"); }),
              HasSubstr(R"('no\nwhere', which nothing defines)"));
  EXPECT_THAT(spoilt([](auto& g) { g.mutable_node(1)->set_output(0, "a"); }), HasSubstr("'a' is defined twice"));
  EXPECT_THAT(spoilt([](auto& g) { g.mutable_output(0)->set_name("z"); }), HasSubstr("output 'z'"));
  EXPECT_THAT(spoilt([](auto& g) { g.mutable_initializer(0)->set_dims(0, 65); }), HasSubstr("'w' has 16384 bytes"));
  EXPECT_THAT(spoilt([](auto& g) { g.mutable_initializer(0)->set_dims(0, -64); }), HasSubstr("impossible"));
  EXPECT_THAT(Refusal(ParseModel(R"(<ir_version: 10, opset_import: ["" : 21, "l" : 1]> g (bool c) => (y) { y = l.F(c) }
      <domain: "l", opset_import: ["" : 21, "l" : 1]> F (c) => (o) {
        o = If (c) <then_branch = t () => (p) { p = l.F(c) }, else_branch = e () => (q) { q = Not(c) }> })")),
              HasSubstr("'F' calls itself"));
}

TEST(Refusals, ExternalRangesAreChecked) {
  ModelProto model = Layer();
  Files files;
  TensorProto& tensor = *model.mutable_graph()->mutable_initializer(0);
  MoveToFile(tensor, "data", files);
  const auto offset = std::ranges::find(*tensor.mutable_external_data(), "offset", &onnx::StringStringEntryProto::key);
  for (const char* past_the_end : {"1", "9223372036854775807"}) {
    offset->set_value(past_the_end);
    EXPECT_THAT(Refusal(model, files), HasSubstr("too short"));
  }
  for (const char* no_size : {"-4", "4x", "", "99999999999999999999"}) {
    offset->set_value(no_size);
    EXPECT_THAT(Refusal(model, files), HasSubstr("no size"));
  }
}

TEST(Refusals, OtherFormatsAreNamed) {
  const Files samples = {{"empty", ""},
                         {"LFS", "version https://git-lfs.github.com/spec/v1\n"},
                         {"HTML", "\n<!DOCTYPE html><html>"},
                         {"PyTorch", "PK\3\4...."},
                         {"GGUF", "GGUF\3"},
                         {"text file", "ir_version: 8\n"},
                         {"unknown format", "\xff\1\2"}};
  for (const auto& [name, bytes] : samples)
    EXPECT_THAT(TryOptimize({{"model.onnx", bytes}}).error().message, HasSubstr(name));
}

TEST(Refusals, NoPrefixOfAModelIsAccepted) {
  const std::string bytes = Layer().SerializeAsString();
  for (size_t length = 1; length < bytes.size(); length += length < 200 || length > bytes.size() - 500 ? 1 : 997) {
    const auto result = TryOptimize({{"model.onnx", bytes.substr(0, length)}});
    ASSERT_FALSE(result) << length;
    EXPECT_THAT(result.error().message, testing::ContainsRegex("truncated|complete")) << length;
  }
}

}  // namespace
}  // namespace whittle::test
