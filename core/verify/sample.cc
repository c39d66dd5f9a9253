#include "core/verify/sample.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/numpy/fit.h"
#include "core/numpy/npz.h"

namespace whittle::verify {

Result<runtime::Feeds> ReadSample(const File& file, const Graph& graph) {
  std::vector<std::string_view> names;
  for (const Value* input : graph.inputs()) names.push_back(input->name());
  runtime::Feeds feeds;
  for (const auto& [name, array] : WHITTLE_TRY(numpy::ReadNpz(file))) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) {
      return Fail(Reason::kOptionInvalid, fmt::format("the sample has an array {}, and the model has no such input; "
                                                      "name each array after its input, such as {}",
                                                      Quoted(name), Quoted(Nearest(name, names))));
    }
    feeds.emplace(name, WHITTLE_TRY(numpy::FitTo(*graph.inputs()[found - names.begin()], array, "the sample's")));
  }
  return feeds;
}

}  // namespace whittle::verify
