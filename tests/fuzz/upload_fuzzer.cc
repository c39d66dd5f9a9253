// The upload sequence, as length-delimited OptimizeStreamRequest messages. When it is accepted, a worker must find
// exactly the bytes that were sent.
#include <absl/log/globals.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/util/delimited_message_util.h>

#include <map>

#include "core/job/job.h"
#include "rpc/convert.h"
#include "server/field_count.h"
#include "server/spool.h"
#include "server/upload.h"
#include "tests/fuzz/harness.h"

namespace whittle::test {
namespace {

void RequireSpooled(const server::Upload& upload, const std::shared_ptr<File>& spool,
                    std::map<std::string, std::string>& sent) {
  server::Parts parts(spool);
  for (const v1::File& file : upload.files()) {
    const std::shared_ptr<File> part = parts.NextToRead(file.name(), file.size_bytes());
    Require(part->Read(0, part->size()) == sent[file.name()], "a file holds what was sent");
    Require(Sha256Of(*part) == file.sha256(), "a file has its digest");
  }
}

Result<> Receive(google::protobuf::io::ZeroCopyInputStream& input) {
  v1::OptimizeStreamRequest message;
  const auto read = [&] {
    message.Clear();
    return google::protobuf::util::ParseDelimitedFromZeroCopyStream(&message, &input, nullptr);
  };
  if (!read() || !message.has_start()) return {};
  const server::Limits limits;
  const int64_t total = WHITTLE_TRY(server::Upload::Check(message.start(), limits));
  Require(total >= 0 && total <= limits.upload_bytes, "the size is within the limit");
  WHITTLE_TRY(CheckOptions(WHITTLE_TRY(FromProto(message.start().options()))));

  const std::shared_ptr<File> spool = FileInMemory();
  server::Upload upload(message.start(), spool);
  std::map<std::string, std::string> sent;
  while (read()) {
    if (WHITTLE_TRY(upload.Take(message))) {
      Require(upload.received_bytes() == total, "all has arrived");
      RequireSpooled(upload, spool, sent);
      break;
    }
    sent[message.chunk().file()] += message.chunk().data();
  }
  return {};
}

}  // namespace
}  // namespace whittle::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // Protobuf logs each string that is not UTF-8.
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  google::protobuf::io::ArrayInputStream whole(data, static_cast<int>(size));
  whittle::server::HasAtMostFields(whole, *whittle::v1::OptimizeStreamRequest::descriptor(), 1000);
  google::protobuf::io::ArrayInputStream input(data, static_cast<int>(size));
  if (const auto received = whittle::test::Receive(input); !received)
    whittle::test::RequireCleanRefusal(received.error());
  return 0;
}
