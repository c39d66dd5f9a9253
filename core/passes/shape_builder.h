#pragma once

#include <optional>
#include <vector>

#include "core/passes/scoped_map.h"
#include "core/rewrite/patch.h"

namespace whittle {

// Emits the nodes that compute symbolic sizes, from the earliest tensors that have them, each once.
class ShapeBuilder {
 public:
  explicit ShapeBuilder(Patch& patch) : patch_(patch) {}

  // Makes a tensor's sizes available to what is built from now on.
  void Offer(const Value& tensor);

  struct Mark {
    size_t sources;
    size_t shapes;
    size_t built;
  };
  Mark mark() const { return {sources_.mark(), shapes_.mark(), built_.mark()}; }
  void Unwind(const Mark& mark);

  bool CanBuild(const Dim& size) const;
  // Both give int64, and take only what CanBuild.
  const Value& Vector(const Shape& sizes);
  const Value& Scalar(const Dim& size) { return Build({size}, true); }

 private:
  struct Source {
    const Value* tensor;
    int64_t axis;
  };

  const Value& Build(const Shape& sizes, bool is_scalar);
  const Value& Emit(const Shape& sizes, bool is_scalar);
  const Value& ReadFrom(const Value& tensor, const Ints& axes, bool is_scalar);
  const Value& Join(const Shape& sizes);
  const Value& Compute(const Dim& size, bool is_scalar);
  const Value* TensorOf(const Dim& size) const;

  Patch& patch_;
  ScopedMap<Dim, Source> sources_;
  ScopedMap<Shape, const Value*> shapes_;
  ScopedMap<std::pair<Shape, bool>, const Value*> built_;
};

}  // namespace whittle
