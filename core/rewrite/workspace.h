#pragma once

#include <cstdint>
#include <unordered_set>

#include "core/base/report.h"
#include "core/eval/analyzer.h"
#include "core/eval/folder.h"
#include "core/ir/model.h"

namespace whittle {

// A model being optimized, with what every pass needs to work on it.
struct Workspace {
  // A change that does not grow the model always fits.
  bool HasRoomFor(int64_t growth) const {
    return growth <= 0 || model.estimated_bytes() + reserved_bytes + growth <= most_bytes;
  }

  Model& model;
  Analyzer& analyzer;
  Folder& folder;
  Discontinuities& discontinuities;
  Observer& observer;
  const Options& options;
  int64_t most_bytes = 0;  // The limit for Model::estimated_bytes().
  // Called with a rule's name after each change that it makes. Tests verify the model here.
  void (*after_commit)(const Model& model, std::string_view rule_name) = nullptr;
  // False if the request leaves out the pass that stores large pending constants.
  bool materializes = true;
  // The ids of the large pending constants that rules count on being stored, and the room that this will take.
  std::unordered_set<size_t> precomputed;
  int64_t reserved_bytes = 0;
};

}  // namespace whittle
