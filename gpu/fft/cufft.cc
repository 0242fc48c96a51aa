#include "gpu/fft/cufft.h"

#include <cufft.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <list>
#include <string>
#include <utility>
#include <vector>

#include "base/mutex.h"
#include "base/reason.h"
#include "gpu/device/cuda/cuda_status.h"

namespace gpulane {
namespace {

// A plan holds a little device memory, outside the pool.
constexpr size_t kMaxPlans = 128;
// The parts of the device's budget for all plans' tables, and for the work area of one that has
// any.
constexpr int64_t kShareOfTables = 64;
constexpr int64_t kShareOfWork = 4;

absl::Status CufftStatus(cufftResult result, std::string_view what) {
  if (result == CUFFT_SUCCESS) return absl::OkStatus();
  const std::string message = absl::StrCat(what, " failed with cuFFT error ", result);
  if (result == CUFFT_ALLOC_FAILED) return Unavailable(kOutOfMemory, message);
  // If a device fault is behind it, that is what has to be reported.
  RETURN_IF_ERROR(CudaStatus(cudaDeviceSynchronize(), what));
  return absl::InternalError(message);
}

cufftType TypeOf(const Cufft::Batch& batch) {
  switch (batch.kind) {
    case FftKind::kComplex: return batch.double_precision ? CUFFT_Z2Z : CUFFT_C2C;
    case FftKind::kFromReal: return batch.double_precision ? CUFFT_D2Z : CUFFT_R2C;
    case FftKind::kToReal: return batch.double_precision ? CUFFT_Z2D : CUFFT_C2R;
  }
  std::abort();
}

// The functions that run the plans of one precision.
template <typename Real, typename Complex>
struct Executors {
  cufftResult Run(cufftHandle plan, FftKind kind, void* input, void* output, int direction) const {
    auto* const from = static_cast<Complex*>(input);
    auto* const to = static_cast<Complex*>(output);
    switch (kind) {
      case FftKind::kComplex: return complex(plan, from, to, direction);
      case FftKind::kFromReal: return from_real(plan, static_cast<Real*>(input), to);
      case FftKind::kToReal: return to_real(plan, from, static_cast<Real*>(output));
    }
    std::abort();
  }

  cufftResult (*complex)(cufftHandle, Complex*, Complex*, int) = nullptr;
  cufftResult (*from_real)(cufftHandle, Real*, Complex*) = nullptr;
  cufftResult (*to_real)(cufftHandle, Complex*, Real*) = nullptr;
};

// It is never closed: cuFFT has registered kernels with the driver.
absl::StatusOr<void*> OpenLibrary() {
  std::vector<const char*> paths = {"libcufft.so.12", "/usr/local/cuda/lib64/libcufft.so.12"};
  if (const char* named = std::getenv("GPULANE_CUFFT")) paths = {named};
  std::string reason;
  for (const char* path : paths) {
    if (void* handle = dlopen(path, RTLD_NOW | RTLD_LOCAL)) return handle;
    if (const char* error = dlerror(); reason.empty()) reason = error;
  }
  return absl::NotFoundError(reason);
}

}  // namespace

class Cufft::Library {
 public:
  static absl::StatusOr<std::unique_ptr<Library>> Load(int64_t max_table_bytes) {
    ASSIGN_OR_RETURN(void* const handle, OpenLibrary());
    auto library = std::make_unique<Library>();
    library->max_table_bytes_ = max_table_bytes;
    absl::Status status;
    const auto find = [&]<typename Function>(Function& function, const char* name) {
      function = reinterpret_cast<Function>(dlsym(handle, name));
      if (function == nullptr) status.Update(absl::NotFoundError(absl::StrCat("it has no ", name)));
    };
    find(library->create_, "cufftCreate");
    find(library->destroy_, "cufftDestroy");
    find(library->set_auto_allocation_, "cufftSetAutoAllocation");
    find(library->make_plan_, "cufftMakePlanMany");
    find(library->set_stream_, "cufftSetStream");
    find(library->set_work_area_, "cufftSetWorkArea");
    find(library->single_.complex, "cufftExecC2C");
    find(library->single_.from_real, "cufftExecR2C");
    find(library->single_.to_real, "cufftExecC2R");
    find(library->double_.complex, "cufftExecZ2Z");
    find(library->double_.from_real, "cufftExecD2Z");
    find(library->double_.to_real, "cufftExecZ2D");
    RETURN_IF_ERROR(status);
    return library;
  }

  ~Library() {
    for (const Plan& plan : plans_) destroy_(plan.handle);
  }

  absl::StatusOr<bool> Serves(const Batch& batch) {
    const MutexLock lock(mutex_);
    ASSIGN_OR_RETURN(const Plan plan, PlanFor(batch));
    return plan.fits;
  }

  absl::Status Transform(const Batch& batch, int direction, void* input, void* output, void* work,
                         cudaStream_t stream) {
    // A plan holds its stream and work area only until its kernels are queued.
    const MutexLock lock(mutex_);
    ASSIGN_OR_RETURN(const Plan plan, PlanFor(batch));
    if (!plan.fits) return absl::InternalError("cuFFT wants a larger work area");
    RETURN_IF_ERROR(CufftStatus(set_stream_(plan.handle, stream), "cufftSetStream"));
    RETURN_IF_ERROR(CufftStatus(set_work_area_(plan.handle, work), "cufftSetWorkArea"));
    const auto run = [&](const auto& functions) {
      return functions.Run(plan.handle, batch.kind, input, output, direction);
    };
    return CufftStatus(batch.double_precision ? run(double_) : run(single_), "cufftExec");
  }

  absl::Status DropTables() {
    const MutexLock lock(mutex_);
    return Keep(kMaxPlans, 0);
  }

 private:
  struct Plan {
    Batch batch;
    cufftHandle handle;
    bool fits;
  };

  absl::StatusOr<Plan> PlanFor(const Batch& batch) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (const auto found = std::ranges::find(plans_, batch, &Plan::batch); found != plans_.end()) {
      plans_.splice(plans_.begin(), plans_, found);
      return *found;
    }
    // One wait makes room for many.
    RETURN_IF_ERROR(Keep(plans_.size() < kMaxPlans ? kMaxPlans : kMaxPlans / 2,
                         max_table_bytes_ - batch.table_bytes));
    cufftHandle handle = 0;
    RETURN_IF_ERROR(CufftStatus(create_(&handle), "cufftCreate"));
    const absl::StatusOr<int64_t> work_bytes = Configure(handle, batch);
    if (!work_bytes.ok()) {
      destroy_(handle);
      return work_bytes.status();
    }
    return plans_.emplace_front(batch, handle, *work_bytes <= batch.work_bytes());
  }

  // Destroys all but the latest plans that stay within both limits.
  absl::Status Keep(size_t count, int64_t table_bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    bool waited = false;
    for (auto plan = plans_.begin(); plan != plans_.end();) {
      if (count > 0 && plan->batch.table_bytes <= table_bytes) {
        --count;
        table_bytes -= (plan++)->batch.table_bytes;
      } else {
        // Any lane may still be running it, but none can start one meanwhile.
        if (!std::exchange(waited, true)) RETURN_IF_CUDA_ERROR(cudaDeviceSynchronize());
        destroy_(plan->handle);
        plan = plans_.erase(plan);
      }
    }
    return absl::OkStatus();
  }

  // Gives the size of the work area.
  absl::StatusOr<int64_t> Configure(cufftHandle plan, const Batch& batch) const {
    RETURN_IF_ERROR(CufftStatus(set_auto_allocation_(plan, 0), "cufftSetAutoAllocation"));
    std::array all = {batch.planes, batch.rows, batch.columns};
    const int rank = batch.planes > 1 ? 3 : batch.rows > 1 ? 2 : 1;
    int* const lengths = &all[all.size() - rank];
    int* const embedding = batch.layout == Layout::kApart ? nullptr : lengths;
    // Between the elements of a block, and between blocks.
    const std::pair apart(1, batch.planes * batch.rows * batch.columns);
    const std::pair interleaved(batch.count, 1);
    const auto from = batch.layout == Layout::kApart ? apart : interleaved;
    const auto to = batch.layout == Layout::kInterleaved ? interleaved : apart;
    size_t work_bytes = 0;
    RETURN_IF_ERROR(
        CufftStatus(make_plan_(plan, rank, lengths, embedding, from.first, from.second, embedding,
                               to.first, to.second, TypeOf(batch), batch.count, &work_bytes),
                    "cufftMakePlanMany"));
    // Planning fills its tables on the default stream, for which lanes do not wait.
    RETURN_IF_CUDA_ERROR(cudaStreamSynchronize(nullptr));
    return static_cast<int64_t>(work_bytes);
  }

  decltype(&cufftCreate) create_ = nullptr;
  decltype(&cufftDestroy) destroy_ = nullptr;
  decltype(&cufftSetAutoAllocation) set_auto_allocation_ = nullptr;
  decltype(&cufftMakePlanMany) make_plan_ = nullptr;
  decltype(&cufftSetStream) set_stream_ = nullptr;
  decltype(&cufftSetWorkArea) set_work_area_ = nullptr;
  Executors<cufftReal, cufftComplex> single_;
  Executors<cufftDoubleReal, cufftDoubleComplex> double_;
  int64_t max_table_bytes_ = 0;

  Mutex mutex_;
  // The latest used first.
  std::list<Plan> plans_ ABSL_GUARDED_BY(mutex_);
};

Cufft::Cufft(int64_t memory_budget) : memory_budget_(memory_budget) {
  absl::StatusOr<std::unique_ptr<Library>> loaded = Library::Load(memory_budget / kShareOfTables);
  status_ = loaded.status();
  if (loaded.ok()) library_ = *std::move(loaded);
}

Cufft::~Cufft() = default;

bool Cufft::Affords(const Batch& batch) const {
  return batch.table_bytes == 0 || (batch.table_bytes <= memory_budget_ / kShareOfTables &&
                                    batch.work_bytes() <= memory_budget_ / kShareOfWork);
}

absl::StatusOr<bool> Cufft::Serves(const Batch& batch) {
  RETURN_IF_ERROR(status_);
  return library_->Serves(batch);
}

absl::Status Cufft::Transform(const Batch& batch, bool inverse, void* input, void* output,
                              void* work, cudaStream_t stream) {
  RETURN_IF_ERROR(status_);
  const int direction = inverse ? CUFFT_INVERSE : CUFFT_FORWARD;
  return library_->Transform(batch, direction, input, output, work, stream);
}

absl::Status Cufft::DropTables() {
  return status_.ok() ? library_->DropTables() : absl::OkStatus();
}

}  // namespace gpulane
