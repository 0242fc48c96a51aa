#include "gpu/schedule/admission.h"

#include "base/reason.h"
#include "gmock/gmock.h"
#include "server/limits/advice.h"

namespace gpulane {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// Of 1600 bytes, 100 are the reserve, and a job of up to 25 is small.
class AdmissionTest : public testing::Test {
 protected:
  std::vector<JobId> Add(JobId id, int64_t device_bytes, int64_t host_bytes = 0) {
    EXPECT_EQ(admission_.Enqueue(id, {device_bytes, host_bytes}, now_), absl::OkStatus());
    return admission_.Admit(now_);
  }

  std::vector<JobId> Remove(JobId id) {
    admission_.Remove(id);
    return admission_.Admit(now_);
  }

  Admission admission_{1600, {.jobs = 2, .bytes = 1000, .running = 8}};
  Clock::time_point now_;
};

TEST_F(AdmissionTest, RefusesWhatCanNeverFit) {
  EXPECT_TRUE(absl::IsResourceExhausted(admission_.Enqueue(1, {1501}, now_)));
  EXPECT_THAT(Add(2, 1500), ElementsAre(2));
}

TEST_F(AdmissionTest, LargeJobsKeepTheirOrder) {
  EXPECT_THAT(Add(1, 1000), ElementsAre(1));
  EXPECT_THAT(Add(2, 1000), IsEmpty());
  EXPECT_THAT(Add(3, 200), IsEmpty());
  EXPECT_THAT(Remove(1), ElementsAre(2, 3));
  EXPECT_EQ(admission_.reserved_bytes(), 1200);
}

TEST_F(AdmissionTest, RemovingAWaiterLetsTheNextIn) {
  Add(1, 1000);
  Add(2, 1000);
  Add(3, 200);
  EXPECT_THAT(Remove(2), ElementsAre(3));
}

TEST_F(AdmissionTest, SmallJobsAlwaysHaveTheirReserve) {
  Add(1, 1500);
  Add(2, 1500);
  now_ += std::chrono::hours(1);
  for (JobId id = 3; id < 7; ++id) EXPECT_THAT(Add(id, 25), ElementsAre(id));
  EXPECT_THAT(Add(7, 25), IsEmpty());
}

TEST_F(AdmissionTest, SmallJobsStopOvertakingWhenALargeOneIsDue) {
  Add(1, 100);
  Add(2, 1500);
  for (JobId id = 3; id < 8; ++id) EXPECT_THAT(Add(id, 25), ElementsAre(id));
  now_ += Admission::kMaxOvertakeTime;
  EXPECT_THAT(Add(8, 25), IsEmpty());
  EXPECT_THAT(Remove(1), IsEmpty());
  EXPECT_THAT(Remove(3), ElementsAre(2));
}

TEST_F(AdmissionTest, TheQueueIsBoundedInCallsAndBytes) {
  EXPECT_THAT(Add(1, 1500, 5000), ElementsAre(1));
  Add(2, 100, 600);
  EXPECT_THAT(server::WithAdvice(admission_.Enqueue(3, {100, 401}, now_)).message(),
              HasSubstr("--queue-memory"));
  Add(4, 100, 400);
  const absl::Status full = server::WithAdvice(admission_.Enqueue(5, {100, 0}, now_));
  EXPECT_THAT(full.message(), HasSubstr("--queue-length"));
  EXPECT_EQ(ReasonOf(full), kQueueFull);
  EXPECT_THAT(Add(6, 10), ElementsAre(6));
}

TEST(FairAdmissionTest, CallersTakeTurns) {
  Admission admission(1600, {});
  const auto add = [&](JobId id, const char* caller) {
    EXPECT_EQ(admission.Enqueue(id, {.device_bytes = 1000, .caller = caller}, {}),
              absl::OkStatus());
  };
  for (const JobId id : {1, 2, 3, 4}) add(id, "heavy");
  for (const JobId id : {5, 6}) add(id, "light");
  for (const JobId id : {1, 5, 2, 6, 3, 4}) {
    EXPECT_THAT(admission.Admit({}), ElementsAre(id));
    admission.Remove(id);
  }
}

TEST(FairAdmissionTest, OneCallersJobsLeaveOthersSomeMemory) {
  Admission admission(1600, {});
  for (JobId id = 0; id < 6; ++id)
    EXPECT_TRUE(
        admission.Enqueue(id, {.device_bytes = 300, .caller = id < 5 ? "heavy" : "light"}, {})
            .ok());
  EXPECT_THAT(admission.Admit({}), ElementsAre(0, 5, 1, 2));
}

TEST(FairAdmissionTest, AJobThatIsPassedOverIsEvictedAllTheSame) {
  Admission admission(1600, {});
  EXPECT_TRUE(admission.Enqueue(1, {.device_bytes = 500, .caller = "heavy"}, {}).ok());
  EXPECT_TRUE(admission.Enqueue(2, {.device_bytes = 1500, .caller = "heavy"}, {}).ok());
  EXPECT_TRUE(admission.Enqueue(3, {.device_bytes = 10, .kept_bytes = 10}, {}).ok());
  EXPECT_THAT(admission.Admit({}), ElementsAre(1, 3));
  admission.Remove(3, /*succeeded=*/true);
  EXPECT_THAT(admission.Evict(), ElementsAre(testing::Key(2)));
}

TEST_F(AdmissionTest, JobsThatNeedNothingAreBoundedToo) {
  for (JobId id = 0; id < 8; ++id) Add(id, 0);
  EXPECT_THAT(Add(8, 0), IsEmpty());
  EXPECT_THAT(Remove(0), ElementsAre(8));
}

}  // namespace
}  // namespace gpulane
