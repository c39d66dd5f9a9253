#include "core/pipeline/catalogue.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/rewrite/driver.h"
#include "core/rewrite/pass.h"
#include "core/rules/rules.h"
#include "core/targets/targets.h"

namespace whittle {
namespace {

Pass RulePass(std::string_view name, std::string_view description, std::initializer_list<std::vector<Rule>> topics) {
  Pass pass{.name = name, .description = description, .run = RunRules};
  for (const std::vector<Rule>& topic : topics) pass.rules.append_range(topic);
  return pass;
}

Result<> CheckNames(const Catalogue& catalogue, const std::vector<std::string>& given) {
  std::vector<std::string_view> known;
  for (const Pass& pass : catalogue) {
    known.push_back(pass.name);
    for (const Rule& rule : pass.rules) known.push_back(rule.name);
  }
  for (const std::string& name : given) {
    if (std::ranges::contains(known, name)) continue;
    return Fail(Reason::kOptionInvalid,
                fmt::format("no pass or rule is named {}; the nearest is '{}', and `whittle rewrites` lists them all",
                            Quoted(name), Nearest(name, known)));
  }
  return {};
}

bool IsNamed(const Pass& pass, const Rule& rule, const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [&](const std::string& name) {
    return name == pass.name || name == rule.name || std::ranges::contains(pass.finishes, name);
  });
}

}  // namespace

const Catalogue& AllPasses() {
  static const Catalogue kPasses = {
      // First, so that no work is spent on dead nodes.
      DeadCodePass(),
      FunctionsPass(),
      RulePass("fold", "Constant folding: replaces small values that are known before the model runs",
               {rules::Constants()}),
      RulePass("clean", "Removes nodes that do nothing",
               {rules::NoOps(), rules::NeutralParameters(), rules::Containers(), rules::ControlFlow(),
                rules::Quantization()}),
      LoopsPass(),
      CsePass(),
      // After the cheaper ways to be rid of a node.
      InterpretPass(),
      RulePass("chains", "Merges neighbours that one node can stand for",
               {rules::LayoutChains(), rules::Slices(), rules::Indexing(), rules::Casts(), rules::Arithmetic(),
                rules::Reductions(), rules::Broadcasts(), rules::Unbind(), rules::Matrices()}),
      // Before the weights, which would take in the constants at the ends of a pattern.
      RulePass("fuse", "Replaces decomposed operators by the standard ones that the opset has",
               {rules::Activations(), rules::Normalizations(), rules::Rope(), rules::Attention(),
                rules::AttentionOperands()}),
      RulePass("weights", "Takes scales, shifts and padding into the layers beside them",
               {rules::WeightFolds(), rules::Padding(), rules::Convolutions()}),
      // After the chains, which may need a computed shape operand that this would drop.
      RulePass("targets", "Makes the shape operands of Reshape and Expand constant", {rules::ReshapeShapes()}),
      ShapeSubgraphsPass(),
      // After the shape subgraphs have let go of the values in a region.
      LayoutPass(),
      // After the others, which know the forms that exporters write.
      RulePass("speed", "Gives layers the forms in which runtimes do less work, at the price of a few nodes",
               {rules::GroupedQueries(), rules::DiscardedWork(), rules::PlanarConvolutions()}),
      // After the queries are grouped, which is faster still. The other passes then clean up around it.
      OnnxRuntimeTransformersPass(),
      // Late, so that a weight is computed and rounded once, however many rewrites have touched it.
      MaterializePass(),
      // After it, or the Transpose would be folded again.
      TiePass(),
      // No other rule understands what these add.
      OnnxRuntimePass(),
      ShaderPass(),
  };
  return kPasses;
}

std::vector<RewriteInfo> ListRewrites(const Catalogue& catalogue) {
  std::vector<RewriteInfo> rewrites;
  for (const Pass& pass : catalogue) {
    const std::string pass_name(pass.name);
    rewrites.push_back({.pass_name = pass_name, .description = std::string(pass.description)});
    for (const Rule& rule : pass.rules) {
      rewrites.push_back(
          {.pass_name = pass_name, .rule_name = std::string(rule.name), .description = std::string(rule.description)});
    }
  }
  return rewrites;
}

Result<std::vector<SelectedPass>> SelectPasses(const Catalogue& catalogue, const Options& options) {
  WHITTLE_TRY(CheckNames(catalogue, options.skip));
  WHITTLE_TRY(CheckNames(catalogue, options.only));
  std::vector<SelectedPass> selected;
  for (const Pass& pass : catalogue) {
    if (pass.target && pass.target != options.target) continue;
    SelectedPass choice{.pass = &pass};
    for (const Rule& rule : pass.rules) {
      const bool is_allowed = options.numerics == Numerics::kRounding || rule.exactness == Exactness::kBitExact;
      const bool is_wanted = options.only.empty() || IsNamed(pass, rule, options.only);
      if (is_allowed && is_wanted && !IsNamed(pass, rule, options.skip)) choice.rules.push_back(&rule);
    }
    if (!choice.rules.empty()) selected.push_back(std::move(choice));
  }
  if (selected.empty() && !options.only.empty()) {
    return Fail(Reason::kOptionInvalid,
                "--skip, --numerics or --target turns off all that --only names; change one of them");
  }
  return selected;
}

}  // namespace whittle
