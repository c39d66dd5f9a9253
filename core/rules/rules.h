// The rules, one file for each topic. passes/catalogue.cc says which pass runs them.
#pragma once

#include <vector>

#include "core/rewrite/rule.h"

namespace whittle::rules {

std::vector<Rule> Arithmetic();
std::vector<Rule> Broadcasts();
std::vector<Rule> Casts();
std::vector<Rule> Constants();
std::vector<Rule> Containers();
std::vector<Rule> ControlFlow();
std::vector<Rule> Indexing();
std::vector<Rule> LayoutChains();
std::vector<Rule> NeutralParameters();
std::vector<Rule> NoOps();
std::vector<Rule> Pieces();
std::vector<Rule> Reductions();
std::vector<Rule> Targets();

}  // namespace whittle::rules
