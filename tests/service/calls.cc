#include "tests/service/calls.h"

#include <gmock/gmock.h>
#include <grpcpp/create_channel.h>

#include "rpc/status.h"

namespace whittle::test {

std::shared_ptr<Stub> Connect(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  return v1::OptimizerService::NewStub(
      grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
}

std::vector<Message> StartOf(int64_t size_bytes) {
  std::vector<Message> messages(1);
  v1::File& file = *messages[0].mutable_start()->add_files();
  file.set_name("../m");
  file.set_size_bytes(size_bytes);
  return messages;
}

std::vector<Message> UploadOf(std::string_view model) {
  constexpr size_t kChunkBytes = 1 << 20;
  std::vector<Message> messages = StartOf(std::ssize(model));
  for (size_t offset = 0; offset < model.size(); offset += kChunkBytes) {
    v1::Chunk& chunk = *messages.emplace_back().mutable_chunk();
    chunk.set_file(messages[0].start().files(0).name());
    chunk.set_data(model.substr(offset, kChunkBytes));
  }
  messages.emplace_back().mutable_end();
  return messages;
}

Call::Call(std::shared_ptr<Stub> stub, const std::vector<Message>& messages, const CallOptions& options)
    : stub_(std::move(stub)) {
  for (const auto& [name, value] : options.headers) context_.AddMetadata(name, value);
  if (options.timeout) context_.set_deadline(std::chrono::system_clock::now() + *options.timeout);
  stream_ = stub_->OptimizeStream(&context_);
  for (const Message& message : messages) Write(message);
  if (!options.stays_open) stream_->WritesDone();
}

Call::~Call() {
  if (has_finished_) return;
  Cancel();
  stream_->Finish();
}

bool Call::ReadUntil(v1::Event::KindCase kind) {
  for (v1::OptimizeStreamResponse response; stream_->Read(&response);) {
    if (events_.emplace_back(std::move(*response.mutable_event())).kind_case() == kind) return true;
  }
  return false;
}

grpc::Status Call::Finish() {
  ReadUntil(v1::Event::KIND_NOT_SET);
  has_finished_ = true;
  return stream_->Finish();
}

std::string Call::result() const {
  std::string bytes;
  for (const v1::Event& event : events_) bytes += event.chunk().data();
  return bytes;
}

grpc::Status CallInline(Stub& stub, const std::string& model, std::string* result, const std::string& token) {
  grpc::ClientContext context;
  if (!token.empty()) context.AddMetadata("authorization", "Bearer " + token);
  v1::OptimizeRequest request;
  request.set_model(model);
  const auto reader = stub.Optimize(&context, request);
  for (v1::OptimizeResponse response; reader->Read(&response);) {
    if (result != nullptr) *result += response.event().chunk().data();
  }
  return reader->Finish();
}

void ExpectError(const grpc::Status& status, grpc::StatusCode code, Reason reason, const std::string& words) {
  EXPECT_EQ(status.error_code(), code) << status.error_message();
  EXPECT_EQ(FromStatus(status, "").reason, reason) << status.error_message();
  EXPECT_THAT(status.error_message(), testing::StartsWith(std::string(NameOf(reason)) + ": "));
  EXPECT_THAT(status.error_message(), testing::HasSubstr(words));
  EXPECT_EQ(RetryDelayOf(status).has_value(), code == grpc::UNAVAILABLE);
}

}  // namespace whittle::test
