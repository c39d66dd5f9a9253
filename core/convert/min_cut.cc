#include "core/convert/min_cut.h"

// GCC takes an optional inside Boost's edge iterator for uninitialized.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/boykov_kolmogorov_max_flow.hpp>

namespace whittle::convert {
namespace {

using Arc = boost::adjacency_list_traits<boost::vecS, boost::vecS, boost::directedS>::edge_descriptor;

struct Flow {
  int64_t capacity = 0;
  int64_t residue = 0;
  Arc reverse;
};

using Network = boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS, boost::no_property, Flow>;

}  // namespace

std::vector<bool> MinimumCut(size_t vertices, const std::vector<CutCost>& costs, size_t source, size_t sink) {
  Network network(vertices);
  for (const auto& [from, to, cost] : costs) {
    const Arc forth = boost::add_edge(from, to, {.capacity = cost}, network).first;
    const Arc back = boost::add_edge(to, from, {.reverse = forth}, network).first;
    network[forth].reverse = back;
  }
  boost::boykov_kolmogorov_max_flow(network, boost::get(&Flow::capacity, network), boost::get(&Flow::residue, network),
                                    boost::get(&Flow::reverse, network), boost::get(boost::vertex_index, network),
                                    source, sink);
  // Only what can still send flow to the sink is on its side.
  std::vector<bool> is_with_source(vertices, true);
  is_with_source[sink] = false;
  for (std::vector open = {sink}; !open.empty();) {
    const size_t vertex = open.back();
    open.pop_back();
    for (const Arc arc : boost::make_iterator_range(boost::out_edges(vertex, network))) {
      const size_t neighbour = boost::target(arc, network);
      if (!is_with_source[neighbour] || network[network[arc].reverse].residue == 0) continue;
      is_with_source[neighbour] = false;
      open.push_back(neighbour);
    }
  }
  return is_with_source;
}

}  // namespace whittle::convert
