// Random chains of changes, before and after simplifying, on real tensors.

#include <gmock/gmock.h>

#include <numeric>
#include <random>
#include <ranges>

#include "core/axes/steps.h"
#include "core/ops/operands.h"
#include "core/ops/plan_builder.h"
#include "kernels/cpu/cpu_backend.h"

namespace whittle::axes {
namespace {

Ints Numbers(const Shape& shape) { return {std::from_range, std::views::transform(shape, &Dim::constant)}; }

// A tensor of 0, 1, 2, ... on its way through changes, moved by the CPU's kernels.
class Counting {
 public:
  explicit Counting(const Shape& shape)
      : array_(lowering_.CountUp(Product(shape).constant()).Reshaped(Numbers(shape))) {}

  Counting& Apply(const Chain& chain) {
    for (const Change& change : chain) {
      Ints perm = ops::AllAxes(array_.rank());
      if (change.kind() == Change::Kind::kMove)
        std::ranges::sort(perm, {}, [&](int64_t axis) { return change.AxisAfter(axis); });
      array_ = lowering_.Transpose(array_, perm).Reshaped(Numbers(change.ShapeAfter(ShapeOf(array_.shape))));
    }
    return *this;
  }

  Counting& Apply(const std::vector<Step>& steps) {
    for (const Step& step : steps) {
      EXPECT_EQ(Numbers(step.input), array_.shape);
      array_ = step.is_transpose() ? lowering_.Transpose(array_, step.perm) : array_.Reshaped(Numbers(step.output));
      EXPECT_EQ(Numbers(step.output), array_.shape);
    }
    return *this;
  }

  std::pair<Ints, std::string> Result() {
    lowering_.plan().results = {array_.step};
    std::string bytes;
    EXPECT_TRUE(
        kernels::MakeCpuBackend()->Run(lowering_.plan(), [&](size_t /*result*/, std::span<const std::byte> block) {
          bytes.append(reinterpret_cast<const char*>(block.data()), block.size());
          return true;
        }));
    return {array_.shape, bytes};
  }

 private:
  ops::PlanBuilder lowering_;
  ops::Array array_;
};

Change RandomChange(const Shape& shape, std::mt19937& random) {
  const size_t at = shape.empty() ? 0 : random() % shape.size();
  const size_t kind = shape.empty() ? 0 : random() % 6;
  if (kind == 0 && shape.size() < 6) return Change::Add(random() % (shape.size() + 1));
  if (kind == 1 && shape[at].Is(1)) return Change::Remove(at);
  if (kind < 4) return Change::Move(at, random() % shape.size());
  const Shape run(std::from_range, std::span(shape).subspan(at, std::min<size_t>(1 + random() % 2, shape.size() - at)));
  const int64_t count = Product(run).constant();
  const int64_t factor = std::gcd(count, static_cast<int64_t>(2 + random() % 3));
  return Change::Regroup(at, run, random() % 2 == 0 || shape.size() > 5 ? Shape{count} : Shape{factor, count / factor});
}

TEST(Changes, KeepTheirMeaningWhenInvertedMadeCanonicalOrSimplified) {
  for (int trial = 0; trial < 3000; ++trial) {
    std::mt19937 random(trial);
    SCOPED_TRACE(trial);
    Shape input(random() % 5);
    for (Dim& size : input) size = static_cast<int64_t>(1 + random() % 4);
    Chain chain;
    Chain canonical;
    for (size_t length = 1 + random() % 6; length > 0; --length) {
      canonical.append_range(chain.emplace_back(RandomChange(ShapeAfter(chain, input), random)).Canonical());
    }
    const auto wanted = Counting(input).Apply(chain).Result();
    ASSERT_EQ(Counting(input).Apply(canonical).Result(), wanted);
    ASSERT_EQ(Counting(input).Apply(Simplify(chain, input)).Result(), wanted);
    ASSERT_EQ(Counting(input).Apply(Then(chain, Inverse(chain))).Result(), Counting(input).Result());
    ASSERT_THAT(Simplify(Then(chain, Inverse(chain)), input), testing::IsEmpty());
    ASSERT_LE(Simplify(chain, input).size(), chain.size());
  }
}

TEST(Changes, EveryPermutationBreaksIntoMoves) {
  Ints perm = ops::AllAxes(5);
  do {
    EXPECT_EQ(Numbers(ShapeAfter(MovesOf(perm), {0, 1, 2, 3, 4})), perm);
  } while (std::ranges::next_permutation(perm).found);
  EXPECT_EQ(MovesOf({0, 2, 3, 1}), Chain{Change::Move(1, 3)});
}

TEST(Changes, ARegroupingFallsIntoItsParts) {
  EXPECT_EQ(Change::Regroup(0, {2, 1, 12, 5}, {2, 3, 4, 5, 1}).Canonical(),
            (Chain{Change::Remove(1), Change::Regroup(1, {12}, {3, 4}), Change::Add(4)}));
  EXPECT_EQ(Change::Regroup(1, {12}, {3, 4}).AxisAfter(2), 3);
  EXPECT_EQ(Change::Remove(1).AxisAfter(1), std::nullopt);
}

}  // namespace
}  // namespace whittle::axes
