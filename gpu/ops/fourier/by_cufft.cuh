// Gives cuFFT a task. It takes transforms that follow one another, or complex ones that are all
// interleaved. Any others, and those that it would gather slowly, are transposed there and back.
#pragma once

#include <bit>
#include <limits>

#include "gpu/device/cuda/launch.cuh"
#include "gpu/fft/cufft.h"
#include "gpu/fft/mixed_radix.h"
#include "gpu/ops/fourier/elements.h"
#include "gpu/ops/fourier/task.h"
#include "gpu/ops/move/move.h"
#include "gpu/ops/stages.h"

namespace gpulane::fourier {

// Under this, making a plan costs more than cuFFT could gain. It counts in 32 bits.
inline constexpr int64_t kLeastForCufft = 1 << 18;
inline constexpr int64_t kMostForCufft = std::numeric_limits<int>::max();
// Up to this length it gets no room for Bluestein's method, for which our own pass needs none
// either.
inline constexpr int64_t kLongestInOneKernel = 1024;
inline constexpr int kMostRoom = 8;

// Copies a real signal's spectrum for cuFFT, which overwrites it. Unlike NumPy, that does not
// ignore what no real signal has: the frequencies that are their own opposites along the last axis
// have to be symmetric along the others.
template <typename T>
struct CopyRealizable {
  __device__ void operator()(int64_t index) const {
    Complex<T> z = input[index];
    int64_t block = index;
    const int64_t frequency = frequencies.Split(block);
    if (frequency == 0 || 2 * frequency == samples) {
      const int64_t row = Opposite(rows, block);
      const int64_t plane = Opposite(planes, block);
      const int64_t at =
          ((block * planes.value() + plane) * rows.value() + row) * frequencies.value() + frequency;
      z = at == index ? Complex<T>{z.real, 0}
                      : Complex<T>{z.real / 2 + input[at].real / 2,
                                   z.imaginary / 2 - input[at].imaginary / 2};
    }
    output[index] = {z.real * scale, z.imaginary * scale};
  }

  // As Split().
  __device__ static int64_t Opposite(const Divisor& length, int64_t& index) {
    const int64_t own = length.Split(index);
    return own == 0 ? 0 : length.value() - own;
  }

  Divisor frequencies;
  Divisor rows;
  Divisor planes;
  int64_t samples;
  T scale;
  const Complex<T>* input;
  Complex<T>* output;
};

template <typename T>
class ByCufft {
 public:
  static bool Transposes(const Task& task) {
    return task.layout.inner > 1 && LayoutFor(task) == Cufft::Layout::kApart;
  }

  // A length that the data will decide may turn out to be one that cuFFT affords.
  static bool Takes(const CudaContext& cuda, const Task& task) {
    return cuda.cufft->status().ok() && task.count() >= kLeastForCufft &&
           task.count() <= kMostForCufft && task.layout.length >= 4 &&
           (task.any_length || cuda.cufft->Affords(BatchFor(task)));
  }

  // For a task that it Takes().
  ByCufft(Stages<CudaContext>& stages, const Task& task)
      : stages_(stages), task_(task), batch_(BatchFor(task)) {}

  // Tells whether it was queued. Whether cuFFT can do with its work area shows only in a plan, so
  // when this measures it gives false, and the caller measures its own way too.
  absl::StatusOr<bool> Run(const void* input, void* output) {
    const bool served =
        stages_.running() && stages_.context().cufft->Serves(batch_).value_or(false);
    if (stages_.running() && !served) return false;
    void* const from = const_cast<void*>(input);
    RETURN_IF_ERROR(stages_.Briefly([&] {
      const bool direct = task_.layout.inner == 1 || batch_.layout == Cufft::Layout::kInterleaved;
      return direct ? Directly(from, output) : Transposed(from, output);
    }));
    return served;
  }

 private:
  static Cufft::Batch BatchFor(const Task& task) {
    Cufft::Batch batch{.double_precision = sizeof(T) == 8,
                       .rows = static_cast<int>(task.rows),
                       .columns = static_cast<int>(task.layout.length),
                       .count = static_cast<int>(task.layout.lines() / (task.rows * task.planes)),
                       .kind = task.kind,
                       .layout = LayoutFor(task),
                       .planes = static_cast<int>(task.planes),
                       .table_bytes = TableBytes(task)};
    // A real signal of an awkward length may be made complex first, in a copy of its own.
    if (task.kind != FftKind::kComplex && (batch.columns % 2 != 0 || !SmallFactors(batch.columns)))
      batch.room = 2;
    if (task.any_length) batch.room = kMostRoom;
    // Bluestein's method works on two copies.
    for (const int64_t length : {task.layout.length, task.rows, task.planes})
      batch.room = std::max<int>(batch.room, CeilDiv(2 * PaddedLength(length), length));
    return batch;
  }

  // The most to which Bluestein's method pads a length, or 0 if that needs no memory.
  static int64_t PaddedLength(int64_t length) {
    if (length <= kLongestInOneKernel || SmallFactors(length)) return 0;
    return std::bit_ceil<uint64_t>(2 * length - 1);
  }

  // A plan keeps that method's chirp and its spectrum.
  static int64_t TableBytes(const Task& task) {
    return 2 * sizeof(Complex<T>) *
           (PaddedLength(task.layout.length) + PaddedLength(task.rows) + PaddedLength(task.planes));
  }

  // Between several kernels, cuFFT keeps an interleaved batch so, which is slower than a transpose.
  static Cufft::Layout LayoutFor(const Task& task) {
    const auto [outer, length, inner] = task.layout;
    if (task.kind != FftKind::kComplex || inner <= 1 || outer != task.rows * task.planes)
      return Cufft::Layout::kApart;
    if (task.rows > 1 || length > 2 * kLongestInOneKernel) return Cufft::Layout::kFromInterleaved;
    // In double precision it takes several for most such lengths, and gathers them slowly too.
    const bool several = sizeof(T) == 8 && length > kLongestInOneKernel / 2 &&
                         !std::has_single_bit<uint64_t>(length) && SmallFactors(length);
    return several ? Cufft::Layout::kApart : Cufft::Layout::kInterleaved;
  }

  absl::Status Transposed(void* input, void* output) {
    const DType real = sizeof(T) == 8 ? DType::kFloat64 : DType::kFloat32;
    const int64_t lines = task_.rows * task_.planes;
    const auto in_memory = [&](bool signal) -> ArraySpec {
      return {signal && task_.kind != FftKind::kComplex ? real : ComplexFor(real),
              {task_.layout.outer / lines,
               lines * (signal ? task_.layout.length : task_.frequencies()), task_.layout.inner}};
    };
    const auto room_for_transposed = [&](ArraySpec spec) {
      std::swap(spec.shape[1], spec.shape[2]);
      return stages_.NewArray(spec);
    };
    const View from{{in_memory(!task_.inverse)}, input};
    const View to{{in_memory(task_.inverse)}, output};
    const View before = room_for_transposed(from.spec);
    const View after = task_.kind == FftKind::kComplex ? before : room_for_transposed(to.spec);
    const Move transpose{{moves::Transpose{{0, 2, 1}}}};
    const bool gathers = batch_.layout == Cufft::Layout::kFromInterleaved;
    if (!gathers) RETURN_IF_ERROR(stages_.Do(transpose, {from}, {before}));
    RETURN_IF_ERROR(Directly(gathers ? input : before.data, after.data));
    return stages_.Do(transpose, {after}, {to});
  }

  absl::Status Directly(void* input, void* output) {
    const CudaContext& cuda = stages_.context();
    const auto scale = static_cast<T>(task_.scale);
    const int64_t count = task_.layout.lines() * task_.frequencies();
    char* const work = stages_.NewTable<char>(batch_.work_bytes());
    if (task_.kind == FftKind::kToReal) {
      Complex<T>* const copy = stages_.NewTable<Complex<T>>(count);
      RETURN_IF_ERROR(
          stages_.Each(count, CopyRealizable<T>{Divisor(task_.frequencies()), Divisor(task_.rows),
                                                Divisor(task_.planes), task_.layout.length, scale,
                                                static_cast<Complex<T>*>(input), copy}));
      input = copy;
    }
    RETURN_IF_ERROR(stages_.Queue([&] {
      return cuda.cufft->Transform(batch_, task_.inverse, input, output, work, cuda.stream);
    }));
    if (task_.kind == FftKind::kToReal || scale == 1) return absl::OkStatus();
    return stages_.Each(count, Scale<T>{static_cast<Complex<T>*>(output), scale});
  }

  Stages<CudaContext>& stages_;
  const Task& task_;
  const Cufft::Batch batch_;
};

}  // namespace gpulane::fourier
