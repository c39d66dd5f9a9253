#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "client/files/publisher.h"

namespace whittle::client {

// The place where a model is to be published, and the model that is there now. It is good while the lock lives.
class Site {
 public:
  // `model` is an EntryOf, in the locked folder.
  Site(const Publisher::Lock& lock, fs::path model);

  // Why the new model cannot have a data file of this name, as in "'b.onnx' uses it". Empty if the name is free, or its
  // file is provably the old model's data and nothing else.
  std::string FindObstacle(const std::string& name) const;
  // The old model would take a new file of this name for its own.
  bool IsNamedByOldModel(const std::string& name) const;
  // The files that nobody needs once the old model has gone.
  std::vector<std::string> ListOldData() const;

 private:
  const Publisher::Lock& lock_;
  fs::path model_;
  fs::path folder_;
  std::set<std::string> old_names_;
  std::map<fs::path, std::vector<DataRange>> old_ranges_;  // By resolved path.
};

}  // namespace whittle::client
