#include "core/runtime/channel.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/descriptor_passing.h"
#include "core/base/text.h"

namespace whittle::runtime {

void Channel::Put(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t sent = TEMP_FAILURE_RETRY(send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (sent < 0) throw BrokenChannel();
    bytes = bytes.subspan(sent);
  }
}

void Channel::Take(std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t got = TEMP_FAILURE_RETRY(recv(socket_, bytes.data(), bytes.size(), MSG_WAITALL));
    if (got <= 0) throw BrokenChannel();
    bytes = bytes.subspan(got);
  }
}

std::string Channel::Take(int64_t size) const {
  std::string bytes(size, '\0');
  Take(std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

void Channel::PutNumber(int64_t number) const { Put(std::as_bytes(std::span(&number, 1))); }

int64_t Channel::TakeNumber() const {
  int64_t number = 0;
  Take(std::as_writable_bytes(std::span(&number, 1)));
  return number;
}

int64_t Channel::TakeCount() const {
  const int64_t count = TakeNumber();
  if (count < 0) throw BrokenChannel();
  return count;
}

void Channel::PutText(std::string_view text) const {
  PutNumber(std::ssize(text));
  Put(std::as_bytes(std::span(text)));
}

std::string Channel::TakeText() const { return Take(TakeCount()); }

void Channel::PutTexts(std::span<const std::string> texts) const {
  PutNumber(std::ssize(texts));
  for (const std::string& text : texts) PutText(text);
}

std::vector<std::string> Channel::TakeTexts() const {
  std::vector<std::string> texts;
  for (int64_t left = TakeCount(); left > 0; --left) texts.push_back(TakeText());
  return texts;
}

void Channel::PutFile(const File& file) const {
  const int descriptor = file.descriptor();
  if (!SendDescriptors(socket_, {&descriptor, 1})) throw BrokenChannel();
  PutNumber(file.start());
  PutNumber(file.size());
  PutText(file.label());
}

std::shared_ptr<const File> Channel::TakeFile() const {
  int descriptor = -1;
  if (!ReceiveDescriptors(socket_, {&descriptor, 1})) throw BrokenChannel();
  const File whole(descriptor, 0, "");
  const int64_t start = TakeCount();
  const int64_t size = TakeCount();
  return std::make_shared<File>(whole, start, size, TakeText());
}

void Channel::PutOptions(const SessionOptions& options) const {
  PutTexts(std::vector(std::from_range, options.seeded_apart));
  for (const bool flag : {options.jitters, options.embeds_small_tensors, options.optimizes, options.omits_weights})
    PutNumber(flag ? 1 : 0);
  PutNumber(options.filler);
  PutNumber(options.measured_weight_files.value_or(-1));
}

SessionOptions Channel::TakeOptions() const {
  SessionOptions options{.seeded_apart = {std::from_range, TakeTexts()}};
  for (bool* flag : {&options.jitters, &options.embeds_small_tensors, &options.optimizes, &options.omits_weights})
    *flag = TakeNumber() != 0;
  options.filler = static_cast<uint8_t>(TakeNumber());
  if (const int64_t files = TakeNumber(); files >= 0) options.measured_weight_files = files;
  return options;
}

void Channel::PutReadings(std::span<const Reading> readings) const {
  PutNumber(std::ssize(readings));
  Put(std::as_bytes(readings));
}

std::vector<Reading> Channel::TakeReadings() const {
  std::vector<Reading> readings(TakeCount());
  Take(std::as_writable_bytes(std::span(readings)));
  return readings;
}

void Channel::PutError(const OrtError& error) const {
  PutText(error.message);
  PutNumber(std::to_underlying(error.kind));
}

OrtError Channel::TakeError() const {
  constexpr size_t kMaxMessageLength = 500;
  return {.message = Printable(TakeText(), kMaxMessageLength), .kind = static_cast<OrtError::Kind>(TakeNumber())};
}

void Channel::PutTensor(const Tensor& tensor) const {
  PutNumber(std::to_underlying(tensor.dtype()));
  PutNumber(std::ssize(tensor.shape()));
  Put(std::as_bytes(std::span(tensor.shape())));
  if (tensor.dtype() != DType::kString) return Put(std::as_bytes(std::span(tensor.bytes().view())));
  PutTexts(tensor.strings());
}

Result<Tensor> Channel::TakeTensor(Scratch* scratch) const {
  const auto dtype = static_cast<DType>(TakeNumber());
  Ints shape(TakeCount());
  Take(std::as_writable_bytes(std::span(shape)));
  const std::optional<int64_t> count = CountElements(shape);
  if (!count) throw BrokenChannel();
  if (dtype == DType::kString) return Tensor(std::move(shape), TakeTexts());
  const int64_t size = PackedSize(dtype, *count);
  if (scratch == nullptr || *count <= kSmallElements) return Tensor(dtype, std::move(shape), Bytes(Take(size)));
  constexpr int64_t kBlockBytes = int64_t{1} << 20;
  for (int64_t left = size; left > 0; left -= kBlockBytes) {
    const std::string block = Take(std::min(left, kBlockBytes));
    WHITTLE_TRY(scratch->Append(std::as_bytes(std::span(block))));
  }
  return Tensor(dtype, std::move(shape), scratch->Last(size));
}

void Channel::PutFeeds(const Feeds& feeds) const {
  PutNumber(std::ssize(feeds));
  for (const auto& [name, tensor] : feeds) {
    PutText(name);
    PutTensor(tensor);
  }
}

Feeds Channel::TakeFeeds() const {
  Feeds feeds;
  for (int64_t left = TakeCount(); left > 0; --left) {
    std::string name = TakeText();
    feeds.emplace(std::move(name), *TakeTensor(nullptr));
  }
  return feeds;
}

void Channel::PutOutputs(const std::vector<OutputValue>& output_values) const {
  PutNumber(std::ssize(output_values));
  for (const OutputValue& output_value : output_values) {
    PutNumber(std::ssize(output_value));
    for (const Tensor& tensor : output_value) PutTensor(tensor);
  }
}

Result<std::vector<OutputValue>> Channel::TakeOutputs(Scratch* scratch) const {
  std::vector<OutputValue> output_values(TakeCount());
  for (OutputValue& output_value : output_values) {
    for (int64_t left = TakeCount(); left > 0; --left) output_value.push_back(WHITTLE_TRY(TakeTensor(scratch)));
  }
  return output_values;
}

}  // namespace whittle::runtime
