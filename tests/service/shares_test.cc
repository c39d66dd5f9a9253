// The order in which callers get workers, and what each may hold.
#include <gmock/gmock.h>

#include <deque>

#include "server/job_queue.h"
#include "server/quota.h"

namespace whittle::server {
namespace {

using testing::ElementsAre;

class Shares : public testing::Test {
 protected:
  // A new call of that caller.
  bool Hold(const std::string& caller, int64_t amount) {
    return shares_.emplace_back(quota_, tenants_.emplace_back(std::make_shared<Tenant>(caller))).Resize(amount);
  }

  std::vector<int> Evicted() const {
    std::vector<int> calls;
    for (int call = 0; call < std::ssize(tenants_); ++call) {
      if (tenants_[call]->eviction().stop_requested()) calls.push_back(call);
    }
    return calls;
  }

  Quota quota_{100, {Reason::kSpoolFull, "gave way"}};
  std::vector<std::shared_ptr<Tenant>> tenants_;
  std::deque<Quota::Share> shares_;
};

TEST_F(Shares, ALoneCallerGetsAllAndEvictsNobody) {
  EXPECT_TRUE(Hold("a", 60) && Hold("a", 40));
  EXPECT_FALSE(Hold("a", 1));
  EXPECT_THAT(Evicted(), ElementsAre());
}

TEST_F(Shares, TheNewestCallThatIsEnoughGivesWay) {
  ASSERT_TRUE(Hold("a", 50) && Hold("a", 45) && Hold("a", 5));
  EXPECT_TRUE(Hold("b", 20));
  EXPECT_THAT(Evicted(), ElementsAre(1));
  EXPECT_EQ(tenants_[1]->cause().reason, Reason::kSpoolFull);
  // What that call is about to give back serves the next too.
  EXPECT_TRUE(Hold("b", 20));
  EXPECT_THAT(Evicted(), ElementsAre(1));
  shares_.clear();
  EXPECT_EQ(quota_.used(), 0);
}

TEST_F(Shares, AnUploadGivesWayBeforeARunningJob) {
  ASSERT_TRUE(Hold("a", 50) && Hold("a", 50));
  tenants_[1]->set_phase(Tenant::Phase::kRunning);
  EXPECT_TRUE(Hold("b", 20));
  EXPECT_THAT(Evicted(), ElementsAre(0));
}

TEST_F(Shares, NobodyEvictsForMoreThanAnEqualPart) {
  ASSERT_TRUE(Hold("a", 100));
  EXPECT_FALSE(Hold("b", 51));
  EXPECT_THAT(Evicted(), ElementsAre());
}

TEST_F(Shares, ACallerWithinItsPartIsNeverEvicted) {
  ASSERT_TRUE(Hold("a", 70) && Hold("b", 30));
  EXPECT_TRUE(Hold("c", 33));
  EXPECT_THAT(Evicted(), ElementsAre(0));
}

std::shared_ptr<PooledJob> JobOf(const std::string& caller) {
  return std::make_shared<PooledJob>(Assignment(), caller, nullptr);
}

std::string CallersIn(JobQueue& queue) {
  std::string callers;
  for (const auto& job : queue.InOrder()) callers += job->caller();
  return callers;
}

TEST(Turns, CallersAlternateAndThoseWithRunningJobsWait) {
  JobQueue queue;
  for (const char* caller : {"a", "a", "a", "b", "b", "c"}) queue.Add(JobOf(caller));
  EXPECT_EQ(CallersIn(queue), "abcaba");
  EXPECT_EQ(queue.InOrder()[2]->position(), 3);
  queue.NoteStart("a");
  queue.NoteStart("a");
  EXPECT_EQ(CallersIn(queue), "bcbaaa");
}

TEST(Turns, ANewCallerWaitsForOneRunningJob) {
  JobQueue queue;
  queue.Add(JobOf("a"));
  queue.NoteStart("a");
  queue.Add(JobOf("b"));
  queue.NoteEnd("a");
  EXPECT_EQ(CallersIn(queue), "ba");
}

TEST(Turns, CallersWhoComeAndGoStarveNobody) {
  JobQueue queue;
  const auto brief = JobOf("b");
  queue.Add(brief);
  queue.Add(JobOf("a"));
  ASSERT_TRUE(queue.Remove(brief));
  queue.NoteStart("b");
  queue.NoteEnd("b");
  queue.Add(JobOf("b"));
  EXPECT_EQ(CallersIn(queue), "ab");
}

}  // namespace
}  // namespace whittle::server
