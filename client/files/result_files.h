#pragma once

#include <memory>

#include "client/client.h"
#include "client/files/data_names.h"
#include "client/files/input_files.h"
#include "client/files/publication.h"

namespace whittle::client {

// The first message of an upload, with its attachments by their paths, and without its list of files.
v1::UploadStart StartOf(const Request& request, const v1::Options& options);

// Their paths. Not even --in-place may replace these.
std::vector<std::string> AttachmentsOf(const Request& request);

// The way of one request's result onto the disk, which a local and a remote run share.
class ResultFiles {
 public:
  // Refuses an output that cannot be used, before any work is done. The first two arguments must outlive the result.
  static Result<ResultFiles> Plan(const Request& request, InputFiles& inputs, const std::string& due_data_name = "");

  // What the job is to be asked.
  const v1::Options& options() const { return names_.options; }
  // Null in a dry run.
  Result<std::unique_ptr<Publication>> Begin() const;
  // What the caller gets of the job's summary.
  v1::Summary Finish(v1::Summary summary) const;

 private:
  explicit ResultFiles(const Request& request);

  const Request& request_;
  std::shared_ptr<Publisher> publisher_;
  Publication::Terms terms_;
  DataNames names_;
};

}  // namespace whittle::client
