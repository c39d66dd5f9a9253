// The one place where the protocol's messages meet core's plain structs.
#pragma once

#include <functional>
#include <span>

#include "core/api/report.h"
#include "core/base/error.h"
#include "whittle/v1/service.pb.h"

namespace whittle {

Result<Options> FromProto(const v1::Options& proto);
// With the attachments that the protocol has beside the options.
Result<Options> FromProto(const v1::UploadStart& start);
v1::Summary ToProto(const Summary& summary);
v1::Verification ToProto(const Verification& verification);
v1::Accuracy ToProto(const Accuracy& accuracy);
v1::Failure ToProto(const Error& error);
Error FromProto(const v1::Failure& failure);
void AddRewrites(std::span<const RewriteInfo> rewrites, v1::GetCapabilitiesResponse& capabilities);

// Turns what a job observes into the protocol's events.
class EventObserver final : public Observer {
 public:
  explicit EventObserver(std::function<void(const v1::Event&)> send) : send_(std::move(send)) {}

  // Empty until the work on the first variant begins.
  const std::string& variant() const { return variant_; }

  void OnVariant(std::string_view name) override { variant_ = name; }
  void OnStage(Stage stage) override;
  void OnMeasuring(const MeasuringProgress& progress) override;
  void OnPass(const PassStatistics& statistics) override;
  void OnWarning(const Warning& warning) override;
  void OnRejection(const Summary& summary) override;

 private:
  void Send(v1::Event& event) const;

  std::function<void(const v1::Event&)> send_;
  std::string variant_;
};

}  // namespace whittle
