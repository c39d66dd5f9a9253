// Where jobs keep their data: in files that have no name, which a worker gets as descriptors. So no job can reach
// another's, no name from a caller comes near a path, and however a process ends, it leaves no model on the disk.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>

#include "core/base/error.h"
#include "core/base/file.h"
#include "server/quota.h"

namespace whittle::server {

struct JobFiles {
  using Descriptors = std::array<int, 3>;

  // Takes over the descriptors.
  static JobFiles Adopt(const Descriptors& descriptors);
  Descriptors descriptors() const { return {upload->descriptor(), scratch->descriptor(), result->descriptor()}; }

  std::shared_ptr<File> upload;
  std::shared_ptr<File> scratch;
  std::shared_ptr<File> result;
};

// Cuts the upload into the files that it stands for. The server and the worker each do so for
// themselves, from the same sizes.
class Parts {
 public:
  // Each part starts on a page, so that writing one does not read the end of another.
  static constexpr int64_t kAlignment = 4096;

  explicit Parts(std::shared_ptr<File> whole) : whole_(std::move(whole)) {}

  std::shared_ptr<File> NextToRead(const std::string& name, int64_t size) { return Next(name, size, size); }
  // It is empty, and has room for `size` bytes.
  std::shared_ptr<File> NextToWrite(const std::string& name, int64_t size) { return Next(name, 0, size); }

 private:
  std::shared_ptr<File> Next(const std::string& name, int64_t size, int64_t room);

  std::shared_ptr<File> whole_;
  int64_t end_ = 0;
};

// A job's files, and its share of the spool.
class JobSpace {
 public:
  // It refuses an upload that could never fit, and holds nothing for it yet.
  static Result<std::shared_ptr<JobSpace>> Create(const std::string& folder, Quota& spool,
                                                  const std::shared_ptr<Tenant>& tenant, int64_t declared_bytes);

  JobSpace(Quota& spool, const std::shared_ptr<Tenant>& tenant) : spool_(spool), share_(spool, tenant) {}

  const JobFiles& files() const { return files_; }
  // Before so many more bytes of the upload are written.
  Result<> HoldUploaded(int64_t bytes) { return Hold(upload_bytes_ += bytes); }
  // Raises the share to what a worker has written, if the spool has that much.
  Result<> Recount();
  // Once the worker is done, so that a slow reader holds no more than it needs.
  Result<> KeepOnlyResult(bool needs_upload);

 private:
  // Large jobs leave this much to small ones.
  int64_t SpareFor(int64_t bytes) const;
  Result<> CheckCouldFit(int64_t bytes) const;
  Result<> Hold(int64_t bytes);

  Quota& spool_;
  Quota::Share share_;  // Before the files, so that it is given back only when they are gone.
  int64_t upload_bytes_ = 0;
  JobFiles files_;
};

}  // namespace whittle::server
