// The scheduler, the pools and the store from many threads at once. This is for ThreadSanitizer
// above all, so it uses no gRPC.
#include <future>
#include <limits>
#include <random>
#include <thread>

#include "gpu/ops/increment/increment.h"
#include "gpu/plan/plan_builder.h"
#include "gpu/plan/transfer_plans.h"
#include "gpu/store/array_store.h"
#include "tests/unit/on_each_device.h"

// The packaged Abseil counts references and takes locks where ThreadSanitizer cannot see it, so
// what is read of a Status or a Cord would seem to race with whoever frees that last. Abseil frees
// a Cord by a tail call, which is put down to the message that held it.
extern "C" const char* __tsan_default_suppressions() {  // NOLINT(bugprone-reserved-identifier)
  return "called_from_lib:libabsl_status.so\n"
         "called_from_lib:libabsl_cord.so\n"
         "called_from_lib:libabsl_random_internal_entropy_pool.so\n"
         "race:gpulane::v1::Array::~Array\n";
}

namespace gpulane {
namespace {

// Gives the bytes that have been released to it, and keeps what comes back, slots and all.
class Peer final : public Source, public Sink {
 public:
  explicit Peer(char value) : value_(value) {}

  void Release(int64_t bytes) { ready_ += bytes; }
  bool Has(int64_t bytes, char value) const { return received_ == std::string(bytes, value); }

  std::optional<Piece> Take(int64_t max_bytes) override {
    const int64_t bytes = std::min<int64_t>(ready_, max_bytes);
    ready_ -= bytes;
    return bytes > 0 ? std::optional(Piece{0, absl::Cord(std::string(bytes, value_))})
                     : std::nullopt;
  }
  int64_t Room() override { return std::numeric_limits<int64_t>::max(); }
  void Put(Piece piece) override { received_.Append(std::move(piece.bytes)); }

 private:
  const char value_;
  std::atomic<int64_t> ready_ = 0;
  absl::Cord received_;
};

class Caller {
 public:
  Caller(Runtime& runtime, ArrayStore& store, int seed)
      : runtime_(runtime), store_(store), random_(seed), name_(absl::StrCat("caller", seed % 3)) {}

  void Work() {
    for (int turn = 0; turn < 120; ++turn) {
      const int64_t bytes = int64_t{1} << Below(23);
      const int kind = Below(4);
      kind == 0 ? Store(bytes) : kind == 1 ? UseAnothers() : Compute(bytes);
      EXPECT_LE(runtime_.usage(0).reserved_bytes, runtime_.info(0).memory_budget);
    }
  }

  static inline std::atomic<int> answers = 0;
  static inline std::atomic<int> downloads = 0;

 private:
  int Below(int limit) { return static_cast<int>(random_() % limit); }

  // Sends `bytes` in two parts, and perhaps gives up between them.
  absl::StatusOr<Report> Run(Plan plan, const std::shared_ptr<Peer>& peer, int64_t bytes) {
    std::promise<absl::StatusOr<Report>> ended;
    std::future<absl::StatusOr<Report>> outcome = ended.get_future();
    JobRequest request{
        .plan = std::move(plan),
        .source = peer,
        .sink = peer,
        .done = [ended = std::move(ended)](
                    absl::StatusOr<Report> report) mutable { ended.set_value(std::move(report)); },
        .caller = name_,
        .owner = name_,
        .run_in_submit =
            std::array{RunInSubmit::kNever, RunInSubmit::kIfTiny, RunInSubmit::kIfBrief}[Below(3)]};
    if (Below(8) == 0) request.deadline = Clock::now() + std::chrono::microseconds(Below(2000));
    peer->Release(bytes / 2);
    ASSIGN_OR_RETURN(const JobHandle job, runtime_.Submit(std::move(request)));
    std::this_thread::sleep_for(std::chrono::microseconds(Below(300)));
    if (Below(5) == 0) job.Cancel(absl::CancelledError());
    peer->Release(bytes - bytes / 2);
    job.Wake();
    absl::StatusOr<Report> report = outcome.get();
    const absl::Status& status = report.status();
    EXPECT_TRUE(status.ok() || absl::IsCancelled(status) || absl::IsDeadlineExceeded(status))
        << status;
    return report;
  }

  void Compute(int64_t bytes) {
    const auto value = static_cast<char>(Below(100));
    const bool tiny = bytes <= 4096;
    const ArraySpec spec{DType::kUint8, {bytes}};
    PlanBuilder builder;
    const ValueId input =
        tiny ? builder.AddConstant(spec, false, absl::Cord(std::string(bytes, value)))
             : builder.AddInput("x", spec, false);
    builder.BeginStep({});
    ASSERT_TRUE(builder.Apply(Increment(), {input}).ok());
    const auto peer = std::make_shared<Peer>(value);
    if (!Run(*std::move(builder).Build({}), peer, tiny ? 0 : bytes).ok()) return;
    EXPECT_TRUE(peer->Has(bytes, static_cast<char>(value + 1)));
    ++answers;
  }

  // Every stored array is full of 7s. It is in the store while it is still being filled.
  void Store(int64_t bytes) {
    const ArraySpec spec{DType::kUint8, {bytes}};
    const absl::StatusOr<Report> made = Run(PlanToAllocate(spec), std::make_shared<Peer>(0), 0);
    if (!made.ok()) return;
    const auto array = std::make_shared<StoredArray>(spec, made->kept[0], /*filled=*/false);
    const ArrayStore::Entry entry{absl::StrCat(random_(), "-", random_()), array,
                                  std::chrono::milliseconds(Below(400))};
    ASSERT_EQ(store_.Add(name_, {&entry, 1}), absl::OkStatus());
    const Plan plan = PlanToUpload(bytes, *array->BeginFill({0, bytes}), std::nullopt);
    array->EndFill({0, bytes}, Run(plan, std::make_shared<Peer>(7), bytes).ok());
  }

  // Of any thread that has this one's name.
  void UseAnothers() {
    std::vector<ArrayStore::Entry> listed;
    store_.ForEach(name_, [&](const auto&, const auto& entry) { listed.push_back(entry); });
    if (listed.empty()) return;
    const absl::StatusOr<ArrayStore::Entry> entry =
        store_.Find(name_, listed[random_() % listed.size()].handle);
    if (!entry.ok()) return;
    const absl::StatusOr<ExternalMemory> memory = entry->array->Read();
    if (Below(2) == 0) store_.Delete(name_, entry->handle).IgnoreError();
    const int64_t bytes = entry->array->spec().bytes();
    const auto peer = std::make_shared<Peer>(0);
    if (!memory.ok() || !Run(PlanToDownload(bytes, *memory), peer, 0).ok()) return;
    EXPECT_TRUE(peer->Has(bytes, 7));
    ++downloads;
  }

  Runtime& runtime_;
  ArrayStore& store_;
  std::mt19937 random_;
  const std::string name_;
};

using ThreadsTest = OnEachDevice;

TEST_P(ThreadsTest, JobsAndStoredArraysOfManyCallersLeaveNothing) {
  auto devices = *OpenDevices({.backend = GetParam(), .ordinals = {0}, .memory_budget = 64 * kMiB});
  devices[0] = std::make_unique<WatchedDevice>(std::move(devices[0]), watch_);
  runtime_ = *Runtime::Create(std::move(devices),
                              {.lanes = 3, .pinned_bytes = 16 * kMiB, .queue = {.running = 5}});
  {
    ArrayStore store({}, Quota::kDefaultShare);
    std::vector<std::jthread> threads(8);
    for (int seed = 0; seed < std::ssize(threads); ++seed)
      threads[seed] = std::jthread([&, seed] { Caller(*runtime_, store, seed).Work(); });
  }
  EXPECT_GT(Caller::answers, 100);
  EXPECT_GT(Caller::downloads, 5);
  // A worker lets go of a job's source and sink just after it has answered.
  const auto held = [&] {
    const Usage usage = runtime_->usage(0);
    return usage.reserved_bytes + usage.stored_bytes + usage.pinned_in_use_bytes +
           usage.lanes_in_use + usage.jobs_running + usage.jobs_queued + watch_.buffers;
  };
  for (int wait = 0; wait < 30'000 && held() > 0; ++wait)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_EQ(held(), 0);
}

INSTANTIATE_TEST_SUITE_P(, ThreadsTest, OnEachDevice::Kinds(), OnEachDevice::Name);

}  // namespace
}  // namespace gpulane
