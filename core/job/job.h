// One optimization, from files to files. The command line and the server's workers both run this.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "core/api/report.h"
#include "core/base/error.h"
#include "core/base/file.h"
#include "core/fold/backends.h"
#include "core/onnx/import.h"
#include "core/onnx/output_segments.h"
#include "core/pipeline/catalogue.h"

namespace whittle {

struct Job {
  Options options;
  std::shared_ptr<const File> model;
  OpenDataFile open_data_file;
  // Makes the empty file for a result: first kResultModelName, then each data file. Not called in a dry run. With
  // variants, the files are those of the one that the observer has last heard of.
  std::function<Result<std::shared_ptr<File>>(const std::string& name, int64_t size_bytes)> create_file;
  // In place of `create_file`, for a caller that can send what the job left untouched from where it lies. It gives the
  // SHA-256 of the contents.
  std::function<Result<std::string>(const OutputSegments& contents)> take_file;
  std::shared_ptr<File> scratch;  // Empty, for the large tensors that the job makes.
  // Opens a file that the options name, such as the sample or a bound array.
  OpenDataFile open_attachment;
  // Sees the model before any work is spent on it, and may refuse it. Optional.
  std::function<Result<>(const Model& model)> admit_model;
  bool wants_digests = false;  // Of the input's files and the result's.
  const Catalogue* catalogue = &AllPasses();
  // A request to stop ends the job with CANCELLED.
  std::stop_token stop_token;
  bool verifies_each_commit = false;  // Slow, for tests.
};

// False for a name that could lead out of the result's folder, or onto its model.
bool IsSafeDataFileName(const std::string& name);

// The checks that need no model, so that a server can make them before an upload.
Result<> CheckOptions(const Options& options, const Catalogue& catalogue = AllPasses());

// Throws nothing. After an error, the files that it created must be thrown away. A variant that fails has created
// none, and is no error here: its summary has the failure.
Result<Summary> RunJob(const Job& job, Backends& backends, Observer& observer);

}  // namespace whittle
