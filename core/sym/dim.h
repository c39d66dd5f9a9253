#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace whittle {

// The size of an axis: a number, a symbol, or unknown. A symbol stands for one size in any one run of the
// model, and that size may be 0 or 1. Arithmetic whose result has no simple form gives unknown, for which
// the analyzer then coins a fresh symbol.
class Dim {
 public:
  Dim() = default;
  Dim(int64_t value) : form_(Form::kNumber), value_(value) {}  // NOLINT(google-explicit-constructor)

  bool is_unknown() const { return form_ == Form::kUnknown; }
  std::optional<int64_t> number() const { return form_ == Form::kNumber ? std::optional(value_) : std::nullopt; }
  bool Is(int64_t value) const { return form_ == Form::kNumber && value_ == value; }
  // The name that the model gave this symbol, if any.
  std::string declared_name() const { return name_ ? *name_ : std::string(); }
  std::string ToString() const;

  // Compares forms, so unknown equals unknown. To reason about sizes, use ProvablyEqual.
  bool operator==(const Dim& other) const { return form_ == other.form_ && value_ == other.value_; }

 private:
  friend class SymbolTable;
  enum class Form : uint8_t { kUnknown, kNumber, kSymbol };

  Form form_ = Form::kUnknown;
  int64_t value_ = 0;  // The number, or the symbol's id.
  std::shared_ptr<const std::string> name_;
};

using Shape = std::vector<Dim>;

// Failing to prove one of these does not prove its opposite.
bool ProvablyEqual(const Dim& a, const Dim& b);
bool ProvablyDifferent(const Dim& a, const Dim& b);

Dim operator+(const Dim& a, const Dim& b);
Dim operator*(const Dim& a, const Dim& b);

// The size of two axes broadcast together, given that they can be; nothing if they cannot.
std::optional<Dim> Broadcast(const Dim& a, const Dim& b);

// The better known of two sizes that must be equal for a node to succeed; nothing if they cannot be.
std::optional<Dim> Unify(const Dim& a, const Dim& b);

}  // namespace whittle
