#include "core/runtime/program/measuring_ops.h"

#include <onnxruntime/core/session/onnxruntime_cxx_api.h>

#include <algorithm>
#include <cmath>
#include <deque>

namespace whittle::runtime {
namespace {

// A block is read twice, and stays in the cache in between.
constexpr size_t kBlockElements = 8192;

struct State {
  std::vector<std::shared_ptr<const File>> weight_files;
  MeasuringOps::SendRows send_rows;
  std::vector<Reading> readings;
  int64_t overflows = 0;
};

class ProbeKernel {
 public:
  ProbeKernel(State& state, const Ort::ConstKernelInfo& info)
      : state_(state),
        number_(info.GetAttribute<int64_t>("probe")),
        rounding_(static_cast<DType>(info.GetAttribute<int64_t>("rounding"))) {
    state.readings.resize(std::max(state.readings.size(), number_ + 1));
  }

  void Compute(OrtKernelContext* raw_context) {
    const Ort::KernelContext context(raw_context);
    const Ort::ConstValue input = context.GetInput(0);
    const Ort::TensorTypeAndShapeInfo info = input.GetTensorTypeAndShapeInfo();
    const auto dtype = static_cast<DType>(info.GetElementType());
    const size_t count = info.GetElementCount();
    Ort::UnownedValue output = context.GetOutput(0, info.GetShape());
    if (dtype == DType::kFloat)
      return Pass({input.GetTensorData<float>(), count}, output.GetTensorMutableData<float>());
    if (dtype == DType::kString) throw Ort::Exception("a tensor of strings has no declared type", ORT_FAIL);
    std::copy_n(input.GetTensorData<char>(), PackedSize(dtype, static_cast<int64_t>(count)),
                output.GetTensorMutableData<char>());
  }

 private:
  void Pass(std::span<const float> values, float* results) {
    Reading& reading = state_.readings[number_];
    for (size_t at = 0; at < values.size(); at += kBlockElements) {
      const std::span block = values.subspan(at, std::min(kBlockElements, values.size() - at));
      reading.magnitudes.Add(block);
      if (IsHalf(rounding_)) {
        RoundThrough(rounding_, block, results + at);
      } else {
        std::ranges::copy(block, results + at);
      }
    }
    if (!IsHalf(rounding_) || reading.overflow_order > 0) return;
    float largest = 0;
    RoundThrough(rounding_, {&reading.magnitudes.largest, 1}, &largest);
    if (std::isinf(largest)) reading.overflow_order = ++state_.overflows;
  }

  State& state_;
  size_t number_;
  DType rounding_;
};

// The operand of a node and its result, which has the same shape, as rows of floats.
struct Rows {
  explicit Rows(OrtKernelContext* raw_context) {
    const Ort::KernelContext context(raw_context);
    const Ort::TensorTypeAndShapeInfo info = context.GetInput(0).GetTensorTypeAndShapeInfo();
    if (static_cast<DType>(info.GetElementType()) != DType::kFloat || info.GetDimensionsCount() == 0)
      throw Ort::Exception("the input of a product is no tensor of floats", ORT_FAIL);
    values = {context.GetInput(0).GetTensorData<float>(), info.GetElementCount()};
    results = context.GetOutput(0, info.GetShape()).GetTensorMutableData<float>();
    width = info.GetShape().back();
    count = values.empty() ? 0 : std::ssize(values) / width;
  }

  std::span<const float> values;
  float* results = nullptr;
  int64_t width = 0;
  int64_t count = 0;
};

class TapKernel {
 public:
  TapKernel(const State& state, const Ort::ConstKernelInfo& info)
      : state_(state), number_(info.GetAttribute<int64_t>("tap")) {}

  void Compute(OrtKernelContext* context) const {
    const Rows rows(context);
    std::ranges::copy(rows.values, rows.results);
    const int64_t count = std::min(rows.count, kMaxTappedRows);
    std::string bytes;
    bytes.reserve(count * rows.width * sizeof(float));
    for (int64_t i = 0; i < count; ++i)
      bytes.append(reinterpret_cast<const char*>(&rows.values[i * rows.count / count * rows.width]),
                   rows.width * sizeof(float));
    if (count > 0) state_.send_rows(number_, Tensor(DType::kFloat, {count, rows.width}, Bytes(std::move(bytes))));
  }

 private:
  const State& state_;
  int64_t number_;
};

class RoundBlocksKernel {
 public:
  RoundBlocksKernel(const State& /*state*/, const Ort::ConstKernelInfo& info)
      : block_(std::max<int64_t>(info.GetAttribute<int64_t>("block"), 1)) {}

  void Compute(OrtKernelContext* context) const {
    const Rows rows(context);
    for (int64_t row = 0; row < rows.count; ++row) {
      for (int64_t column = 0; column < rows.width; column += block_) {
        const int64_t first = row * rows.width + column;
        RoundThroughInt8(rows.values.subspan(first, std::min(block_, rows.width - column)), rows.results + first);
      }
    }
  }

 private:
  int64_t block_;
};

class FetchKernel {
 public:
  FetchKernel(const State& state, const Ort::ConstKernelInfo& info)
      : file_(*state.weight_files.at(info.GetAttribute<int64_t>("file"))),
        offset_(info.GetAttribute<int64_t>("offset")),
        stored_(static_cast<DType>(info.GetAttribute<int64_t>("stored"))),
        shape_(info.GetAttributes<int64_t>("shape")) {}

  void Compute(OrtKernelContext* context) const {
    Ort::UnownedValue output = Ort::KernelContext(context).GetOutput(0, shape_);
    const int64_t count = CountElements(shape_).value_or(0);
    if (!IsHalf(stored_))
      return Read(0, std::span(output.GetTensorMutableData<std::byte>(), PackedSize(stored_, count)));
    constexpr int64_t kHalvesAtOnce = int64_t{1} << 16;
    std::vector<uint16_t> bits;
    for (int64_t at = 0; at < count; at += kHalvesAtOnce) {
      bits.resize(std::min(kHalvesAtOnce, count - at));
      Read(2 * at, std::as_writable_bytes(std::span(bits)));
      Widen(stored_, bits, output.GetTensorMutableData<float>() + at);
    }
  }

 private:
  void Read(int64_t offset, std::span<std::byte> bytes) const {
    if (Result<> read = file_.ReadAt(offset_ + offset, bytes); !read)
      throw Ort::Exception(std::move(read.error().message), ORT_FAIL);
  }

  const File& file_;
  int64_t offset_;
  DType stored_;
  Ints shape_;
};

// One operand of any type, and one result. An undefined result has the type of the operand.
template <class Kernel>
class Operator : public Ort::CustomOpBase<Operator<Kernel>, Kernel> {
 public:
  Operator(State& state, const char* name, DType result) : state_(state), name_(name), result_(result) {}

  void* CreateKernel(const OrtApi& /*api*/, const OrtKernelInfo* info) const {
    return new Kernel(state_, Ort::ConstKernelInfo(info));
  }
  const char* GetName() const { return name_; }
  size_t GetInputTypeCount() const { return 1; }
  size_t GetOutputTypeCount() const { return 1; }
  ONNXTensorElementDataType GetInputType(size_t /*slot*/) const { return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED; }
  ONNXTensorElementDataType GetOutputType(size_t /*slot*/) const {
    return static_cast<ONNXTensorElementDataType>(result_);
  }
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): the base class calls it in place of its own.
  OrtCustomOpInputOutputCharacteristic GetInputCharacteristic(size_t /*slot*/) const {
    return result_ == DType::kUndefined ? INPUT_OUTPUT_REQUIRED : INPUT_OUTPUT_OPTIONAL;
  }

 private:
  State& state_;
  const char* name_;
  DType result_;
};

}  // namespace

struct MeasuringOps::Parts {
  State state;
  Operator<ProbeKernel> probe{state, kProbe, DType::kUndefined};
  Operator<TapKernel> tap{state, kTap, DType::kUndefined};
  Operator<RoundBlocksKernel> round_blocks{state, kRoundBlocks, DType::kUndefined};
  std::deque<Operator<FetchKernel>> fetches;
  Ort::CustomOpDomain domain{kMeasuringDomain};
};

MeasuringOps::MeasuringOps(std::vector<std::shared_ptr<const File>> weight_files, SendRows send_rows)
    : parts_(std::make_unique<Parts>()) {
  parts_->state.weight_files = std::move(weight_files);
  parts_->state.send_rows = std::move(send_rows);
  parts_->domain.Add(&parts_->probe);
  parts_->domain.Add(&parts_->tap);
  parts_->domain.Add(&parts_->round_blocks);
  for (const Fetch& fetch : kFetches)
    parts_->domain.Add(&parts_->fetches.emplace_back(parts_->state, fetch.op_type, fetch.gives));
}

MeasuringOps::~MeasuringOps() = default;

void MeasuringOps::AddTo(Ort::SessionOptions& options) { options.Add(parts_->domain); }

const std::vector<Reading>& MeasuringOps::readings() const { return parts_->state.readings; }

}  // namespace whittle::runtime
