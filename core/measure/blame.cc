#include "core/measure/blame.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace whittle::measure {

BlameSearch::BlameSearch(std::vector<const Node*> suspects, double error, ErrorOf error_of)
    : suspects_(std::move(suspects)), error_of_(std::move(error_of)), parts_{{suspects_, error}} {}

double BlameSearch::ExpectedError() const {
  double error = 0;
  for (const Part& part : parts_) error = std::hypot(error, part.error);
  return error;
}

Result<std::vector<const Node*>> BlameSearch::BlameDownTo(double max_error) {
  std::vector<const Node*> blamed;
  while (!parts_.empty() && (blamed.empty() || ExpectedError() > max_error)) {
    // Of the parts that are too much by themselves the largest goes first, or one corner could use up all splits.
    const auto worst = std::ranges::max_element(parts_, {}, [&](const Part& part) {
      return std::pair(part.error > max_error ? part.nodes.size() : 0, part.error);
    });
    const Nodes nodes = worst->nodes;
    parts_.erase(worst);
    if (nodes.size() < 2 || splits_left_ == 0) {
      blamed.append_range(nodes);
      continue;
    }
    --splits_left_;
    for (const Nodes half : {nodes.first(nodes.size() / 2), nodes.subspan(nodes.size() / 2)})
      parts_.push_back({half, WHITTLE_TRY(error_of_(half))});
  }
  return blamed;
}

}  // namespace whittle::measure
