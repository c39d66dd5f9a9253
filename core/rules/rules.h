// The rules, one file for each topic. passes/catalogue.cc says which pass runs them.
#pragma once

#include <vector>

#include "core/rewrite/rule.h"

namespace whittle::rules {

std::vector<Rule> Constants();
std::vector<Rule> Containers();
std::vector<Rule> ControlFlow();
std::vector<Rule> NoOps();

}  // namespace whittle::rules
