// Random expressions against their values at random sizes.

#include <gmock/gmock.h>

#include <array>
#include <random>

#include "core/sym/symbol_table.h"
#include "core/sym/zero_cases.h"

namespace whittle {
namespace {

constexpr size_t kBindings = 24;

// An expression, with its value worked out on plain integers at each binding. A broadcast that fails has none.
struct Sample {
  Dim dim;
  std::array<std::optional<int64_t>, kBindings> values;
};

class Expressions : public testing::Test {
 protected:
  Expressions() {
    for (Sample& symbol : symbols_) {
      symbol.dim = table_.Fresh();
      for (auto& value : symbol.values) value = random_() % 2 == 0 ? random_() % 2 : random_() % 12;
    }
  }

  Sample Number(int64_t low, int64_t high) {
    Sample number{.dim = low + static_cast<int64_t>(random_() % (high - low + 1))};
    number.values.fill(number.dim.constant());
    return number;
  }

  static Sample Combine(const Dim& dim, const Sample& a, const Sample& b,
                        std::optional<int64_t> (*apply)(int64_t, int64_t)) {
    Sample result{.dim = dim};
    for (size_t i = 0; i < kBindings; ++i) {
      result.values[i] =
          a.values[i].and_then([&](int64_t x) { return b.values[i].and_then([&](int64_t y) { return apply(x, y); }); });
    }
    return result;
  }

  Sample Random(int depth) {
    using Value = std::optional<int64_t>;
    if (depth == 0) return random_() % 3 == 0 ? Number(-2, 5) : symbols_.at(random_() % symbols_.size());
    const Sample a = Random(depth - 1);
    const size_t kind = random_() % 8;
    const Sample b = kind == 0 ? Number(1, 6) : Random(static_cast<int>(random_() % depth));
    switch (kind) {
      case 0:
        return Combine(FloorDiv(a.dim, b.dim), a, b,
                       [](int64_t x, int64_t y) -> Value { return (x - (x % y + y) % y) / y; });
      case 1:
        return Combine(a.dim + b.dim, a, b, [](int64_t x, int64_t y) -> Value { return x + y; });
      case 2:
        return Combine(a.dim - b.dim, a, b, [](int64_t x, int64_t y) -> Value { return x - y; });
      case 3:
        return Combine(a.dim * b.dim, a, b, [](int64_t x, int64_t y) -> Value { return x * y; });
      case 4:
        return Combine(Min(a.dim, b.dim), a, b, [](int64_t x, int64_t y) -> Value { return std::min(x, y); });
      case 5:
        return Combine(Max(a.dim, b.dim), a, b, [](int64_t x, int64_t y) -> Value { return std::max(x, y); });
      case 6:
        return Combine(UnlessZero(a.dim, b.dim), a, b, [](int64_t x, int64_t y) -> Value { return x != 0 ? x : y; });
      default:
        return Combine(Broadcast(a.dim, b.dim).value_or(Dim()), a, b, [](int64_t x, int64_t y) -> Value {
          return x < 0 || y < 0 || (x != y && x != 1 && y != 1) ? Value() : x == 1 ? y : x;
        });
    }
  }

  Dim At(const Dim& dim, size_t binding) const {
    return Substitute(dim,
                      [&](const Atom& symbol) { return Dim(symbols_.at(symbol.id).values.at(binding).value_or(0)); });
  }

  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  SymbolTable table_;
  std::array<Sample, 3> symbols_;
};

TEST_F(Expressions, HaveTheirValuesAndStayInTheirBounds) {
  int compared = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    const Sample sample = Random(1 + trial % 4);
    for (size_t i = 0; i < kBindings && !sample.dim.is_unknown(); ++i) {
      const std::optional<int64_t> value = sample.values.at(i);
      if (!value) continue;
      ASSERT_EQ(At(sample.dim, i).ToString(), std::to_string(*value)) << sample.dim.ToString();
      ASSERT_TRUE(sample.dim.bounds().low <= *value && *value <= sample.dim.bounds().high) << sample.dim.ToString();
      ++compared;
    }
  }
  EXPECT_GT(compared, 50000);
}

TEST_F(Expressions, WhatIsProvedHolds) {
  int proved = 0;
  for (int trial = 0; trial < 6000; ++trial) {
    const Sample a = Random(1 + trial % 3);
    const Sample b = Random(trial % 3);
    const bool at_least = ProvablyAtLeast(a.dim, b.dim);
    const bool differ = ProvablyDifferent(a.dim, b.dim);
    const bool zero_follows = ZeroImplies(a.dim, {&b.dim, 1});
    proved += at_least ? 1 : 0;
    for (size_t i = 0; i < kBindings; ++i) {
      const std::optional<int64_t> x = a.values.at(i);
      const std::optional<int64_t> y = b.values.at(i);
      if (!x || !y) continue;
      ASSERT_TRUE((!at_least || *x >= *y) && (!differ || *x != *y) && (!zero_follows || *x != 0 || *y == 0))
          << a.dim.ToString() << " and " << b.dim.ToString();
    }
  }
  EXPECT_GT(proved, 500);
}

TEST(Symbols, EqualSizesHaveOneForm) {
  SymbolTable table;
  const Dim n = table.Named("N");
  const Dim m = table.Named("M");
  EXPECT_EQ(((n + m) * (n - m) + m * m).ToString(), "N*N");
  EXPECT_EQ(FloorDiv(FloorDiv(n + 1, 2) + 1, 2), FloorDiv(n + 3, 4));
  EXPECT_EQ(FloorDiv(n * m * 12, n * 4), m * 3);
  EXPECT_EQ(Min(n + m, n), n);
  EXPECT_EQ(Broadcast(Min(n, 512), n), n);
  EXPECT_TRUE(table.Equate(n + 1, m));
  EXPECT_EQ(table.Resolve(m * 2), n * 2 + 2);
}

}  // namespace
}  // namespace whittle
