#include "core/rewrite/expr.h"

#include <vector>

#include "core/rewrite/builders.h"

namespace whittle {

// A value, a number, or an operator on other terms.
struct Expr::Term {
  bool is_number() const { return value == nullptr && operands.empty(); }

  // That of the first value in it. Only a comparison has another, and no number stands beside one.
  DType dtype() const {
    if (value != nullptr) return value->dtype();
    WHITTLE_CHECK(!is_number());
    return (operands.front()->is_number() ? operands.back() : operands.front())->dtype();
  }

  const Value& Emit(Patch& patch) {
    if (value != nullptr) return *value;
    const DType own = dtype();
    std::vector<const Value*> inputs;
    for (const std::shared_ptr<Term>& operand : operands) {
      const bool is_typed = own == DType::kFloat16 || own == DType::kFloat || own == DType::kDouble;
      if (operand->is_number() && !is_typed) patch.Refuse("a number cannot be written in the type of its operand");
      inputs.push_back(operand->is_number() ? &FloatConstant(patch, is_typed ? own : DType::kFloat, operand->number)
                                            : &operand->Emit(patch));
    }
    return *(value = &patch.Emit(op, inputs));
  }

  const Value* value = nullptr;  // Of an operator, once it is emitted.
  double number = 0;
  Op op = Op::kOpaque;
  std::vector<std::shared_ptr<Term>> operands;
};

Expr::Expr(const Value& value) : term_(std::make_shared<Term>(Term{.value = &value})) {}

Expr::Expr(double number) : term_(std::make_shared<Term>(Term{.number = number})) {}

Expr::Expr(Op op, const Expr& operand) : term_(std::make_shared<Term>(Term{.op = op, .operands = {operand.term_}})) {}

Expr::Expr(Op op, const Expr& left, const Expr& right)
    : term_(std::make_shared<Term>(Term{.op = op, .operands = {left.term_, right.term_}})) {}

const Value& Emit(Patch& patch, const Expr& expr) { return expr.term_->Emit(patch); }

}  // namespace whittle
