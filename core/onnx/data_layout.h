#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "core/onnx/export.h"

namespace whittle {

// The ranges of input files that several tensors lie in.
class SharedRanges {
 public:
  SharedRanges() = default;
  // Each must be a range of a file.
  explicit SharedRanges(std::vector<Bytes> ranges);

  bool empty() const { return by_end_.empty(); }
  // All of the range that holds these bytes, or null if they share none.
  const Bytes* Find(const Bytes& bytes) const;

 private:
  std::map<std::pair<const File*, int64_t>, Bytes> by_end_;
};

// Lays out the data files of a result. Bytes that tensors shared in the input are written once.
class DataLayout {
 public:
  // Without `aligns`, there is no padding. `shared` must outlive this.
  DataLayout(const SharedRanges& shared, bool aligns) : shared_(shared), aligns_(aligns) {}

  // Adds a file, even if nothing is placed in it.
  void Add(const std::string& file_name) { FileNamed(file_name); }
  // Gives the offset.
  int64_t Place(const Bytes& bytes, int element_bytes, const std::string& file_name);

  std::vector<EncodedFile>& files() { return files_; }

 private:
  OutputSegments& FileNamed(const std::string& name);

  const SharedRanges& shared_;
  bool aligns_;
  std::vector<EncodedFile> files_;
  std::map<std::string, size_t> index_of_file_;
  std::map<std::tuple<std::string, const File*, int64_t, int64_t>, int64_t> offsets_;
};

}  // namespace whittle
