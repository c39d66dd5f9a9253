// Finds the nodes whose rounding makes a conversion lose too much, by converting parts of them alone.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/base/error.h"
#include "core/ir/graph.h"

namespace whittle::measure {

class BlameSearch {
 public:
  using Nodes = std::span<const Node* const>;
  // The error of the model in which only these nodes are converted.
  using ErrorOf = std::function<Result<double>(Nodes nodes)>;

  // `suspects` are in the order of the graph, and have that error together.
  BlameSearch(std::vector<const Node*> suspects, double error, ErrorOf error_of);
  BlameSearch(const BlameSearch&) = delete;
  BlameSearch& operator=(const BlameSearch&) = delete;
  ~BlameSearch() = default;

  // Further nodes, without which the rest should be within `max_error`. At least one, unless none is left.
  Result<std::vector<const Node*>> BlameDownTo(double max_error);

 private:
  struct Part {
    Nodes nodes;
    double error;
  };

  // Roundings are independent, so their errors add as squares.
  double ExpectedError() const;

  std::vector<const Node*> suspects_;
  ErrorOf error_of_;
  std::vector<Part> parts_;
  // Each costs two runs. They are enough to find two culprits among thousands of nodes, or to rank 25 parts.
  int splits_left_ = 24;
};

}  // namespace whittle::measure
