#pragma once

#include <string_view>
#include <vector>

#include "core/rewrite/patch.h"
#include "core/rewrite/workspace.h"

namespace whittle {

// Checks a rule's patch and makes it part of the graph, at a cost that follows the patch and not the graph.
class Committer {
 public:
  // Names the patch's new values, whose names count towards its size.
  explicit Committer(Patch& patch);

  // Why the patch may not be committed, or nothing. An error arose while it was built, and ends the job.
  Result<std::string_view> FindRefusal() const;

  // Returns the nodes on which a rule may now match.
  std::vector<const Node*> Commit();

 private:
  std::string_view FindRefusal(const Value& old_value, const Value* replacement) const;
  int64_t Growth() const;

  Patch& patch_;
  Model& model_;
  const Node& root_;
};

// Erases those of `values` that nothing needs, and then whatever only they needed. Returns the nodes on which
// a rule may now match: those of a value that lost a use and is left with one.
std::vector<const Node*> EraseUnneeded(Workspace& workspace, std::vector<const Value*> values);

}  // namespace whittle
