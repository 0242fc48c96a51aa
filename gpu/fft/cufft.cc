#include "gpu/fft/cufft.h"

#include <cufft.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <list>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "base/reason.h"
#include "gpu/device/cuda/cuda_status.h"

namespace gpulane {
namespace {

// A plan holds a little device memory, outside the pool.
constexpr size_t kMaxPlans = 128;

absl::Status CufftStatus(cufftResult result, std::string_view what) {
  if (result == CUFFT_SUCCESS) return absl::OkStatus();
  const std::string message = absl::StrCat(what, " failed with cuFFT error ", result);
  if (result == CUFFT_ALLOC_FAILED) return Unavailable(kOutOfMemory, message);
  // If a device fault is behind it, that is what has to be reported.
  RETURN_IF_ERROR(CudaStatus(cudaDeviceSynchronize(), what));
  return absl::InternalError(message);
}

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
  static absl::StatusOr<std::unique_ptr<Library>> Load() {
    ASSIGN_OR_RETURN(void* const handle, OpenLibrary());
    auto library = std::make_unique<Library>();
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
    find(library->run_single_, "cufftExecC2C");
    find(library->run_double_, "cufftExecZ2Z");
    RETURN_IF_ERROR(status);
    return library;
  }

  ~Library() {
    for (const Plan& plan : plans_) destroy_(plan.handle);
  }

  absl::Status Transform(const Batch& batch, int direction, void* data, void* work,
                         cudaStream_t stream) {
    // A plan holds its stream and work area only until its kernels are queued.
    const MutexLock lock(mutex_);
    ASSIGN_OR_RETURN(const cufftHandle plan, PlanFor(batch));
    RETURN_IF_ERROR(CufftStatus(set_stream_(plan, stream), "cufftSetStream"));
    RETURN_IF_ERROR(CufftStatus(set_work_area_(plan, work), "cufftSetWorkArea"));
    auto* singles = static_cast<cufftComplex*>(data);
    auto* doubles = static_cast<cufftDoubleComplex*>(data);
    return CufftStatus(batch.double_precision ? run_double_(plan, doubles, doubles, direction)
                                              : run_single_(plan, singles, singles, direction),
                       "cufftExec");
  }

 private:
  struct Plan {
    Batch batch;
    cufftHandle handle;
  };

  absl::StatusOr<cufftHandle> PlanFor(const Batch& batch) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (const auto found = std::ranges::find(plans_, batch, &Plan::batch); found != plans_.end()) {
      plans_.splice(plans_.begin(), plans_, found);
      return found->handle;
    }
    if (plans_.size() == kMaxPlans) {
      // Any lane may still be running the oldest. One wait makes room for many.
      RETURN_IF_CUDA_ERROR(cudaDeviceSynchronize());
      for (; plans_.size() > kMaxPlans / 2; plans_.pop_back()) destroy_(plans_.back().handle);
    }
    cufftHandle handle = 0;
    RETURN_IF_ERROR(CufftStatus(create_(&handle), "cufftCreate"));
    if (absl::Status made = Configure(handle, batch); !made.ok()) {
      destroy_(handle);
      return made;
    }
    plans_.push_front({batch, handle});
    return handle;
  }

  absl::Status Configure(cufftHandle plan, const Batch& batch) const {
    RETURN_IF_ERROR(CufftStatus(set_auto_allocation_(plan, 0), "cufftSetAutoAllocation"));
    std::array lengths = {batch.rows, batch.columns};
    const int rank = batch.rows > 1 ? 2 : 1;
    size_t work_bytes = 0;
    RETURN_IF_ERROR(CufftStatus(
        make_plan_(plan, rank, &lengths[2 - rank], nullptr, 1, 0, nullptr, 1, 0,
                   batch.double_precision ? CUFFT_Z2Z : CUFFT_C2C, batch.count, &work_bytes),
        "cufftMakePlanMany"));
    if (static_cast<int64_t>(work_bytes) > batch.bytes()) {
      return absl::InternalError("cuFFT wants a work area larger than its data");
    }
    // Planning fills its tables on the default stream, for which lanes do not wait.
    return CudaStatus(cudaStreamSynchronize(nullptr), "cudaStreamSynchronize");
  }

  decltype(&cufftCreate) create_ = nullptr;
  decltype(&cufftDestroy) destroy_ = nullptr;
  decltype(&cufftSetAutoAllocation) set_auto_allocation_ = nullptr;
  decltype(&cufftMakePlanMany) make_plan_ = nullptr;
  decltype(&cufftSetStream) set_stream_ = nullptr;
  decltype(&cufftSetWorkArea) set_work_area_ = nullptr;
  decltype(&cufftExecC2C) run_single_ = nullptr;
  decltype(&cufftExecZ2Z) run_double_ = nullptr;

  Mutex mutex_;
  // The latest used first.
  std::list<Plan> plans_ ABSL_GUARDED_BY(mutex_);
};

Cufft::Cufft() {
  absl::StatusOr<std::unique_ptr<Library>> loaded = Library::Load();
  status_ = loaded.status();
  if (loaded.ok()) library_ = *std::move(loaded);
}

Cufft::~Cufft() = default;

absl::Status Cufft::Transform(const Batch& batch, bool inverse, void* data, void* work,
                              cudaStream_t stream) {
  RETURN_IF_ERROR(status_);
  return library_->Transform(batch, inverse ? CUFFT_INVERSE : CUFFT_FORWARD, data, work, stream);
}

}  // namespace gpulane
