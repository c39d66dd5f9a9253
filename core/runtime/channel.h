// The conversation with whittle-runtime. It starts with that program's version and ONNX Runtime's. Then each command is
// followed by its operands, and answered by any number of kWantsData and kRows, and one other reply.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "core/runtime/measuring.h"
#include "core/runtime/types.h"

namespace whittle::runtime {

enum class Command : uint8_t {
  kLoad,        // A model and SessionOptions.
  kRun,         // Feeds and the outputs' names, for the model that was loaded. kDone is followed by the outputs.
  kFold,        // A model with no inputs, and the outputs' names. kDone is followed by the outputs.
  kReadProbes,  // Nothing. kDone is followed by the readings.
};

enum class Reply : uint8_t {
  kDone,
  kFailed,     // An OrtError follows.
  kWantsData,  // A location follows, and that file is sent in return.
  kRows,       // A tap's number and a tensor follow.
};

// The program's exit statuses.
inline constexpr int kExitOverBudget = 70;
inline constexpr int kExitOutOfMemory = 71;

// The other side has gone, or sent nonsense.
class BrokenChannel : public std::runtime_error {
 public:
  BrokenChannel() : std::runtime_error("the channel to whittle-runtime broke") {}
};

// One end of the socket. Both ends are of one build, so numbers go as they lie in memory. Each function may throw
// BrokenChannel.
class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}

  void PutNumber(int64_t number) const;
  void PutText(std::string_view text) const;
  void PutTexts(std::span<const std::string> texts) const;
  void PutFile(const File& file) const;
  void PutOptions(const SessionOptions& options) const;
  void PutError(const OrtError& error) const;
  // The tensors must be in memory.
  void PutTensor(const Tensor& tensor) const;
  void PutFeeds(const Feeds& feeds) const;
  void PutOutputs(const std::vector<OutputValue>& output_values) const;
  void PutReadings(std::span<const Reading> readings) const;

  int64_t TakeNumber() const;
  std::string TakeText() const;
  std::vector<std::string> TakeTexts() const;
  std::shared_ptr<const File> TakeFile() const;
  SessionOptions TakeOptions() const;
  OrtError TakeError() const;
  Feeds TakeFeeds() const;
  std::vector<Reading> TakeReadings() const;
  // With a scratch file, large tensors go there and not to memory. Only writing to it can fail.
  Result<Tensor> TakeTensor(Scratch* scratch) const;
  Result<std::vector<OutputValue>> TakeOutputs(Scratch* scratch) const;

 private:
  void Put(std::span<const std::byte> bytes) const;
  void Take(std::span<std::byte> bytes) const;
  std::string Take(int64_t size) const;
  int64_t TakeCount() const;

  int socket_;
};

}  // namespace whittle::runtime
