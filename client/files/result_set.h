// All results of one request on their way onto the disk: one, or one for each variant.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "client/files/result_files.h"

namespace whittle::client {

class ResultSet {
 public:
  // One try of the job. If it is not committed, nothing of it stays.
  class Staged {
   public:
    // The variant is empty in a request without any. Null in a dry run.
    Publication* Of(const std::string& variant) const { return publications_.at(variant).get(); }
    // Beside the output: the temporary folder is often memory, and too small for weights.
    Result<std::shared_ptr<File>> CreateScratch() const;
    // A variant that cannot be written gets that failure, and is an error only if none is left.
    Result<> Commit(v1::Summary& summary) const;

   private:
    friend class ResultSet;
    std::map<std::string, std::unique_ptr<Publication>> publications_;
  };

  // Refuses an output that cannot be used, before any work is done. Both arguments must outlive the result.
  static Result<std::unique_ptr<ResultSet>> Plan(const Request& request, InputFiles& inputs);
  ResultSet(const ResultSet&) = delete;
  ResultSet& operator=(const ResultSet&) = delete;
  ~ResultSet();

  // What the job is to be asked.
  const v1::Options& options() const { return options_; }
  // By variant.
  const std::map<std::string, ResultFiles>& results() const { return results_; }
  Result<Staged> Begin() const;
  // What the caller gets of the job's summary.
  v1::Summary Finish(v1::Summary summary) const;

 private:
  explicit ResultSet(const Request& request) : request_(request), options_(request.options) {}

  Result<> PlanVariants(InputFiles& inputs);
  Result<> MakeFolder();

  const Request& request_;
  v1::Options options_;
  std::deque<Request> variant_requests_;
  std::map<std::string, ResultFiles> results_;
  std::vector<fs::path> new_folders_;  // The innermost first.
};

// What the command line and a folder's run must refuse before they start.
Result<> CheckVariantsRequest(const Request& request);

}  // namespace whittle::client
