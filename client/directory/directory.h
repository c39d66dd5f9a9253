#pragma once

#include <functional>

#include "client/client.h"

namespace whittle::client {

// OptimizeLocally, or a client's Optimize.
using Optimizer = std::function<Result<v1::Summary>(const Request& request)>;

// Runs a request, and gives a summary even if it fails: one with a `failure`, and with whatever the job had found.
v1::Summary OptimizeForReport(Request request, const Optimizer& optimize);

struct DirectoryRequest {
  // What is asked for each model. Its input and output are the two folders. Its callbacks must be safe on any thread.
  Request each;
  // How many models are worked on at a time.
  int jobs = 1;
  // Called as each model ends, one call at a time. Optional.
  std::function<void(int done, int total)> on_model;
};

// With variants, the output is a folder that transformers.js loads.
// Optimizes every .onnx file under a folder, and copies all other files. Links are followed. A model that fails is
// copied as it is unless the output has one of its name, and is no error here: the report has it. After a request to
// stop, the other models fail with CANCELLED, and so does the report itself if files were left uncopied.
Result<v1::FolderReport> OptimizeDirectory(const DirectoryRequest& request, const Optimizer& optimize);

// Whether a model failed through what it is, and not through the request, the server or the machine.
bool IsFaultOfModel(const v1::Failure& failure);

}  // namespace whittle::client
