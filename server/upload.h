#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/sha256.h"
#include "whittle/v1/service.pb.h"

namespace whittle::server {

// Spools a caller's files to a job's folder, and checks their order, sizes and digests.
class Upload {
 public:
  static Result<Upload> Start(const std::string& folder, const google::protobuf::RepeatedPtrField<v1::File>& files);

  Result<> Add(const std::string& name, std::optional<int64_t> offset, std::string_view data);
  // The files as they arrived, each with its digest.
  Result<std::vector<v1::File>> Finish(const v1::UploadEnd& end);

 private:
  struct Entry {
    v1::File declared;
    std::shared_ptr<File> file;
    Sha256 digest;
  };

  Result<Entry*> Find(const std::string& name);

  std::vector<Entry> entries_;
  std::map<std::string, size_t> index_of_;
};

}  // namespace whittle::server
