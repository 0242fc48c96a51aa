#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"

namespace gpulane {

// cuFFT's complex transforms on one device. The library is far too large to ship, so it is loaded
// from the host if it is there. Safe from any thread.
class Cufft {
 public:
  // `count` blocks of rows x columns, one after another. All are powers of two.
  struct Batch {
    bool double_precision;
    int rows;
    int columns;
    int count;

    int64_t bytes() const { return int64_t{rows} * columns * count * (double_precision ? 16 : 8); }
    bool operator==(const Batch&) const = default;
  };

  // Loads the file that GPULANE_CUFFT names, or else libcufft.so.12 from the usual places.
  Cufft();
  ~Cufft();

  // OK, or why it could not be loaded.
  const absl::Status& status() const { return status_; }

  // Queues an unscaled transform in place. `work` is as large as `data`. The first call for each
  // Batch makes a plan, which takes milliseconds. The device must be the thread's current one.
  absl::Status Transform(const Batch& batch, bool inverse, void* data, void* work,
                         cudaStream_t stream);

 private:
  class Library;

  std::unique_ptr<Library> library_;
  absl::Status status_;
};

}  // namespace gpulane
