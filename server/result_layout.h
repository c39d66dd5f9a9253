// Most of a result is weights that the job left untouched. They are never written again: they are sent from the
// upload, or a caller that still has them is told where they lie.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/onnx/output_segments.h"
#include "server/worker_protocol.h"

namespace whittle::server {

using Extent = worker::v1::Extent;

// In a worker: writes what is new of each file to the job's result file.
class ResultLayout {
 public:
  // Both must outlive it.
  ResultLayout(const JobFiles& files, const v1::UploadStart& upload);

  // Gives the file's SHA-256, if the caller wants it.
  Result<std::string> Add(const OutputSegments& contents);
  const std::vector<Extent>& extents() const { return extents_; }

 private:
  std::vector<Extent> Divide(const OutputSegments& contents, OutputSegments& rest) const;
  // Empty unless these are one whole file of the upload.
  std::string KnownDigest(const std::vector<Extent>& extents) const;

  const JobFiles& files_;
  bool skips_digests_;
  std::map<std::pair<int64_t, int64_t>, std::string> digests_;  // By start and size.
  std::vector<Extent> extents_;
};

// In the server: reads the result's files, one after the other.
class ResultReader {
 public:
  // The files must outlive it.
  ResultReader(const JobFiles& files, const v1::UploadStart& upload, std::vector<Extent> extents);

  bool needs_upload() const;
  // The next chunk of a file that has so many bytes left.
  Result<v1::Chunk> Next(int64_t bytes_left);

 private:
  bool is_at_reused() const { return reuses_files_ && next_ < extents_.size() && extents_[next_].in_upload(); }
  Result<v1::FileRange> NextRange(int64_t max_bytes);
  Result<std::string> NextData(int64_t max_bytes);
  void Advance(int64_t bytes);

  const JobFiles& files_;
  bool reuses_files_;
  std::map<int64_t, v1::File> uploaded_;  // By their ends in the upload file.
  std::vector<Extent> extents_;
  size_t next_ = 0;
};

}  // namespace whittle::server
