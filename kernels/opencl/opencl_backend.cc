#include "kernels/opencl/opencl_backend.h"

#include <algorithm>
#include <utility>

#include "kernels/opencl/device_run.h"

namespace whittle::kernels {
namespace {

std::unexpected<Failure> FailureOf(const opencl::DeviceError& error) {
  return std::unexpected(Failure{.kind = Failure::Kind::kDevice, .message = error.what()});
}

class OpenClBackend final : public Backend {
 public:
  OpenClBackend(const OpenClDevice& device, OpenClOptions options)
      : device_name_(device.name), session_(device, std::move(options)) {}

  std::string name() const override { return "opencl"; }
  std::string device_name() const override { return device_name_; }

  std::expected<void, Failure> Execute(const Plan& plan, const Sink& sink,
                                       const std::stop_token& /*stop_token*/) override {
    const auto fits = [&](const Step& step) { return step.bytes() <= session_.largest_bytes(); };
    try {
      return (std::ranges::all_of(plan.steps, fits) ? opencl::RunWhole : opencl::RunInPieces)(session_, plan, sink);
    } catch (const opencl::DeviceError& error) {
      return FailureOf(error);
    }
  }

 private:
  std::string device_name_;
  opencl::Session session_;
};

}  // namespace

std::expected<std::unique_ptr<Backend>, Failure> MakeOpenClBackend(const OpenClDevice& device, OpenClOptions options) {
  try {
    return std::make_unique<OpenClBackend>(device, std::move(options));
  } catch (const opencl::DeviceError& error) {
    return FailureOf(error);
  }
}

}  // namespace whittle::kernels
