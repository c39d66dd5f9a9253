// The rules, one file for each topic. pipeline/catalogue.cc says which pass runs them.
#pragma once

#include <vector>

#include "core/rewrite/rule.h"

namespace whittle::rules {

std::vector<Rule> Activations();
std::vector<Rule> Arithmetic();
std::vector<Rule> Attention();
std::vector<Rule> AttentionOperands();
std::vector<Rule> Broadcasts();
std::vector<Rule> Casts();
std::vector<Rule> Constants();
std::vector<Rule> Containers();
std::vector<Rule> ControlFlow();
std::vector<Rule> Convolutions();
std::vector<Rule> DiscardedWork();
std::vector<Rule> GroupedQueries();
std::vector<Rule> Indexing();
std::vector<Rule> LayoutChains();
std::vector<Rule> Matrices();
std::vector<Rule> NeutralParameters();
std::vector<Rule> NoOps();
std::vector<Rule> Normalizations();
std::vector<Rule> Padding();
std::vector<Rule> PlanarConvolutions();
std::vector<Rule> Quantization();
std::vector<Rule> Reductions();
std::vector<Rule> ReshapeShapes();
std::vector<Rule> Rope();
std::vector<Rule> Slices();
std::vector<Rule> Unbind();
std::vector<Rule> WeightFolds();

}  // namespace whittle::rules
