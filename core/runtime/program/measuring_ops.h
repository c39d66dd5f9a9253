// The kernels of the operators in core/runtime/measuring.h.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "core/base/file.h"
#include "core/runtime/measuring.h"

namespace Ort {
struct SessionOptions;
}  // namespace Ort

namespace whittle::runtime {

// It must outlive the session that it is added to.
class MeasuringOps {
 public:
  using SendRows = std::function<void(int64_t tap, const Tensor& rows)>;

  MeasuringOps(std::vector<std::shared_ptr<const File>> weight_files, SendRows send_rows);
  MeasuringOps(const MeasuringOps&) = delete;
  MeasuringOps& operator=(const MeasuringOps&) = delete;
  ~MeasuringOps();

  void AddTo(Ort::SessionOptions& options);
  const std::vector<Reading>& readings() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace whittle::runtime
