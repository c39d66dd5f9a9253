#include <gmock/gmock.h>
#include <onnx/defs/schema.h>

#include "core/ir/print.h"
#include "core/ir/verify.h"
#include "core/onnx/onnx_schemas.h"
#include "core/ops/op_def.h"
#include "core/pipeline/optimize.h"
#include "core/runtime/types.h"
#include "tests/support/files.h"
#include "tests/support/models.h"

namespace whittle::test {
namespace {

using testing::HasSubstr;

TEST(Type, NestedTypesCompareAndPrint) {
  const Type ints = Type::OfSequence(Type::OfTensor(DType::kInt32));
  EXPECT_EQ(ints.ToString(), "seq(tensor(int32))");
  EXPECT_TRUE(ints == Type::OfSequence(Type::OfTensor(DType::kInt32)));
  EXPECT_FALSE(ints == Type::OfSequence(Type::OfTensor(DType::kInt64)));
  EXPECT_FALSE(ints == Type::OfOptional(Type::OfTensor(DType::kInt32)));
  EXPECT_EQ(Type::OfOptional(Type::OfMap(DType::kString, ints)).ToString(), "optional(map(string,seq(tensor(int32))))");
  EXPECT_EQ(Type::OfTensor(DType::kFloat, Shape{SymbolTable().Named("N"), 3, Dim()}).ToString(), "float[N,3,?]");
}

TEST(Dim, UnknownSizesAreNotEqualAndASymbolMayBeOne) {
  SymbolTable symbols;
  const Dim n = symbols.Named("N");
  EXPECT_TRUE(ProvablyEqual(n, symbols.Named("N")));
  EXPECT_FALSE(ProvablyEqual(Dim(), Dim()));
  EXPECT_FALSE(ProvablyEqual(symbols.Fresh(), symbols.Fresh()));
  EXPECT_FALSE(ProvablyEqual(Broadcast(n, symbols.Named("M")).value_or(n), n));
  EXPECT_EQ(Broadcast(n, 4), Dim(4));
  EXPECT_EQ(Broadcast(0, 1), Dim(0));
  EXPECT_EQ(Broadcast(2, 3), std::nullopt);
  EXPECT_TRUE((Dim(INT64_MAX) + 1).is_unknown());
}

TEST(Printer, ShowsInferredTypesAtEveryDepth) {
  const auto imported = Import(ParseModel(R"(g (int32[N,2] x, int64 n) => (y) <int64 k = {1}> {
      s = SequenceConstruct(x)
      y = Loop (n, "", s) <body = b (i, go, t) => (go, u) { u = SequenceInsert(t, x, k) }> })"));
  ASSERT_TRUE(InferTypes(*imported->model, File::CreateScratch(fs::temp_directory_path()).value()));
  EXPECT_EQ(Print(imported->model->graph(), PrintStyle::kNamed), R"((x: int32[N,2], n: int64[]) {
  s: seq(tensor(int32)) = SequenceConstruct(x)
  y: seq(tensor(int32)) = Loop(n, _, s) <body = (i: tensor(int64), go: tensor(bool), t: seq(tensor(int32))) {
    u: seq(tensor(int32)) = SequenceInsert(t, x, k: int64[]{1})
    return go, u
  }>
  return y
}
)");
}

TEST(Verifier, FindsAUseBeforeItsDefinition) {
  const auto imported = Import(ParseModel("g (float x) => (float y) { a = Neg(x) b = Abs(a) y = Exp(b) }"));
  Model& model = *imported->model;
  EXPECT_TRUE(Verify(model));
  model.ReplaceUses(*(*model.graph().nodes().begin()).output(0), *model.graph().return_node().input(0));
  EXPECT_THAT(Verify(model).error().message, HasSubstr("Abs of 'b' reads 'y' out of scope"));
}

TEST(Verifier, FindsAValueThatLeftItsBody) {
  const auto imported = Import(ParseModel(R"(g (float x, bool c) => (float y) {
      y = If (c) <then_branch = t () => (float p) { p = Neg(x) }, else_branch = e () => (float q) { q = Abs(x) }> })"));
  Model& model = *imported->model;
  const Node& branching = *model.graph().nodes().begin();
  model.ReplaceUses(*branching.output(0), *branching.bodies().front()->return_node().input(0));
  EXPECT_FALSE(Verify(model));
}

void ExpectSameAttribute(const ops::AttributeDef& declared, const onnx::OpSchema::Attribute& standard) {
  using Kind = ops::AttributeDef::Kind;
  using Proto = onnx::AttributeProto;
  const std::map<Kind, Proto::AttributeType> types = {
      {Kind::kInt, Proto::INT},       {Kind::kFlag, Proto::INT},
      {Kind::kFloat, Proto::FLOAT},   {Kind::kString, Proto::STRING},
      {Kind::kInts, Proto::INTS},     {Kind::kFloats, Proto::FLOATS},
      {Kind::kTensor, Proto::TENSOR}, {Kind::kSparseTensor, Proto::SPARSE_TENSOR},
      {Kind::kGraph, Proto::GRAPH}};
  EXPECT_EQ(types.at(declared.kind), standard.type);
  const Proto& fallback = standard.default_value;
  EXPECT_TRUE(!fallback.has_i() || fallback.i() == declared.default_int) << fallback.i();
  EXPECT_TRUE(!fallback.has_f() || fallback.f() == declared.default_float) << fallback.f();
  EXPECT_TRUE(!fallback.has_s() || fallback.s() == declared.default_string) << fallback.s();
}

void ExpectSchemasAttributes(const ops::OpDef& def, int opset) {
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(std::string(def.name), opset);
  ASSERT_NE(schema, nullptr) << def.name << " " << opset;
  for (const auto& [name, attribute] : schema->attributes()) {
    SCOPED_TRACE(testing::Message() << def.name << " " << opset << " " << name);
    const ops::AttributeDef* declared = def.attributes.Find(name);
    ASSERT_NE(declared, nullptr);
    // SoftmaxAxis knows the older default, and a Clip's missing bound follows its type.
    if ((def.axes != ops::Axes::kSoftmax || opset >= 13) && def.op != Op::kClip)
      ExpectSameAttribute(*declared, attribute);
  }
}

TEST(OpTable, AnAttributeOfTheWrongKindMakesANodeOpaque) {
  const auto op_of = [](const std::string& alpha) {
    const auto imported = Import(ParseModel("g (float[2] x) => (float[2] y) { y = Elu <alpha = " + alpha + "> (x) }"));
    return (*imported.value().model->graph().nodes().begin()).op();
  };
  EXPECT_EQ(op_of("2.0"), Op::kElu);
  EXPECT_EQ(op_of("2"), Op::kOpaque);
}

TEST(OpTable, TraitsHoldByNameForOpaqueFormsAndForOtherDomains) {
  const auto imported = Import(ParseModel(R"(<ir_version: 8, opset_import: ["" : 17, "other" : 1]>
      g (float[2] x) => (float[2] a, float[2] b, float[2] c, float[2] d) { a = Floor <unheard = 1> (x) b = Hardmax(x) c = other.TopK(x) d = other.Unheard(x) })"));
  std::vector<bool> has_trait;
  for (const Node& node : imported.value().model->graph().nodes()) {
    EXPECT_EQ(node.op(), Op::kOpaque);
    has_trait.push_back(ops::NameHasTrait(node, ops::Trait::kOrdersValues));
  }
  EXPECT_THAT(has_trait, testing::ElementsAre(true, true, true, false));
}

// A new attribute in libonnx must be read by the row's functions before the row may list it.
TEST(OpTable, EachRowHasItsSchemasAttributesWithTheirKindsAndDefaults) {
  for (auto index = static_cast<size_t>(Op::kReturn) + 1; index < ops::OpCount(); ++index) {
    const auto op = static_cast<Op>(index);
    const ops::OpDef& def = ops::DefOf(op);
    ASSERT_EQ(def.op, op);
    EXPECT_EQ(runtime::MayBeRandom(def.name), ops::HasTrait(op, ops::Trait::kRandom)) << def.name;
    if (def.domain == ops::Domain::kMicrosoft || def.domain == ops::Domain::kOnnxRuntime) continue;
    EXPECT_NE(onnx::OpSchemaRegistry::Schema(std::string(def.name), std::string(ops::DomainName(def.domain))), nullptr)
        << def.name;
    // The other forms of the last two are opaque on purpose.
    if (ops::HasTrait(op, ops::Trait::kTraitsOnly) || op == Op::kConstant || op == Op::kOptional) continue;
    for (auto opset = static_cast<int>(def.first_opset); opset <= ops::kNewestOpset; ++opset)
      ExpectSchemasAttributes(def, opset);
  }
  EXPECT_EQ(onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second, ops::kNewestOpset);
}

TEST(Schemas, ThoseBuiltOneByOneAreTheRegistrys) {
  const OnnxSchemas schemas;
  for (const onnx::OpSchema& newest : onnx::OpSchemaRegistry::get_all_schemas()) {
    for (int opset = 1; newest.domain().empty() && opset <= ops::kNewestOpset; ++opset) {
      const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(newest.Name(), opset);
      EXPECT_EQ(schemas.SinceVersion("", newest.Name(), opset), schema == nullptr ? 0 : schema->since_version())
          << newest.Name();
    }
  }
  EXPECT_EQ(schemas.SinceVersion("", "Unheard", 21), 0);
}

}  // namespace
}  // namespace whittle::test
