#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "gpu/fft/kind.h"

namespace gpulane {

// cuFFT's transforms on one device. The library is far too large to ship, so it is loaded
// from the host if it is there. Safe from any thread.
class Cufft {
 public:
  // Whether blocks lie one after another, or element by element. Only complex ones are interleaved.
  enum class Layout : uint8_t { kApart, kInterleaved, kFromInterleaved };

  // `count` blocks of planes x rows x columns.
  struct Batch {
    bool double_precision;
    int rows;
    int columns;
    int count;
    FftKind kind = FftKind::kComplex;
    Layout layout = Layout::kApart;
    int planes = 1;
    // The work area is so many times bytes().
    int room = 1;
    // What its plan keeps on the device, for lengths that have a large prime factor.
    int64_t table_bytes = 0;

    // As complex numbers.
    int64_t bytes() const {
      return int64_t{planes} * rows * columns * count * (double_precision ? 16 : 8);
    }
    int64_t work_bytes() const { return room * bytes(); }
    bool operator==(const Batch&) const = default;
  };

  // A call may have to wait for a plan, and then for the whole device. This is that, as a Cost.
  static constexpr double kAsLongAsPlanning = 1e9;

  // Loads the file that GPULANE_CUFFT names, or else libcufft.so.12 from the usual places. Its
  // plans' tables may take a small part of the device's budget, beside that.
  explicit Cufft(int64_t memory_budget);
  ~Cufft();

  // OK, or why it could not be loaded.
  const absl::Status& status() const { return status_; }

  // Bluestein's method takes much memory here, so it is only for batches that leave enough.
  bool Affords(const Batch& batch) const;

  // Whether the batch's work area is enough, as it is for powers of two. The first call for
  // each Batch makes a plan, which takes milliseconds. The device must be the thread's current one.
  absl::StatusOr<bool> Serves(const Batch& batch);

  // Queues an unscaled transform of such a batch. A complex one that keeps its layout may be in
  // place, and one to real numbers overwrites its input.
  absl::Status Transform(const Batch& batch, bool inverse, void* input, void* output, void* work,
                         cudaStream_t stream);

  // Frees the plans that keep tables. It may wait for the whole device.
  absl::Status DropTables();

 private:
  class Library;

  const int64_t memory_budget_;
  std::unique_ptr<Library> library_;
  absl::Status status_;
};

}  // namespace gpulane
