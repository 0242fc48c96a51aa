// How a block of threads fills a tile in shared memory and shares out its outputs.
#pragma once

#include "gpu/device/cuda/launch.cuh"
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/window/row_cursor.cuh"
#include "gpu/ops/window/tiling.h"

namespace gpulane {

// The tile of this block. It has kBuffers times the room for its elements, one after another.
template <typename T, int kBuffers = 1>
class BlockTile {
 public:
  static constexpr int kThreads = 256;

  // The tiling in which a thread has up to `own` outputs. Tiles stay small enough for several to
  // share a multiprocessor, unless their halos would then outweigh them by far.
  static std::optional<Tiling> Fit(const CudaContext& cuda, const Window& window, int own) {
    const auto within = [&](int bytes) {
      return Tiling::Largest(window, 64, [&](const Tiling& tried) {
        return tried.outputs() <= own * kThreads && SharedBytes(tried) <= bytes;
      });
    };
    const std::optional<Tiling> small = within(kDefaultSharedBytes);
    return small && small->size() <= 4 * small->outputs() ? small : within(cuda.max_shared_bytes);
  }

  static Grid GridOf(const Tiling& tiling) {
    return {tiling.count(), kThreads, static_cast<int>(SharedBytes(tiling))};
  }

  // Every thread of the block has to make it. Elements can then be loaded at once.
  __device__ BlockTile(const Tiling& tiling, int64_t index)
      : tiling_(tiling),
        first_column_(tiling.FirstColumn(index)),
        output_rows_(SharedMemory<Tiling::OutputRow>()),
        input_rows_(reinterpret_cast<int64_t*>(output_rows_ + tiling.output_rows())),
        input_columns_(input_rows_ + tiling.rows()),
        elements_(reinterpret_cast<T*>(input_rows_ + Offsets(tiling))) {
    if (const int column = threadIdx.x; column < ListedColumns(tiling))
      input_columns_[column] = Locate(column);
    for (int row = threadIdx.x; row < tiling.rows(); row += kThreads) {
      input_rows_[row] = tiling.InputRow(index, row);
      if (row < tiling.output_rows()) output_rows_[row] = tiling.OutputRowAt(index, row);
    }
    __syncthreads();
  }

  __device__ T* elements() const { return elements_; }

  // The tile gets the input's elements, and `outside` for a kOutside.
  __device__ __forceinline__ void Load(const T* input, T outside) const {
    Source source(*this);
#pragma unroll 4
    for (int done = threadIdx.x; done < tiling_.size(); done += kThreads) {
      const int64_t at = source.Next();
      at < 0 ? void(elements_[done] = outside) : Fetch(elements_ + done, input + at);
    }
    AwaitTile();
  }

  // The same with convert(element), which takes them through registers.
  template <typename In, typename Convert>
  __device__ __forceinline__ void Load(const In* input, T outside, Convert convert) const {
    constexpr int kAtOnce = 4;
    Source source(*this);
    for (int done = threadIdx.x; done < tiling_.size(); done += kAtOnce * kThreads) {
      In loaded[kAtOnce] = {};
      bool found[kAtOnce];
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) {
        const int64_t at = source.Next();
        found[k] = at >= 0;
        if (found[k]) loaded[k] = input[at];
      }
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) {
        if (done + k * kThreads < tiling_.size())
          elements_[done + k * kThreads] = found[k] ? convert(loaded[k]) : outside;
      }
    }
    __syncthreads();
  }

  // Where the first taps of this thread's outputs are. For those that it lacks, that is 0.
  template <int kOwn>
  __device__ __forceinline__ void FindPlaces(int (&places)[kOwn]) const {
    Cursor at(tiling_.output_width());
#pragma unroll
    for (int k = 0; k < kOwn; ++k, at.Advance())
      places[k] = at.row < tiling_.output_rows() ? output_rows_[at.row].place + at.column : 0;
  }

  // Calls visit(k, place in the tile, offset in the result) for those that the launch computes.
  template <int kOwn, int kUnrolled = kOwn, typename Visitor>
  __device__ __forceinline__ void ForOwnOutputs(Visitor visit) const {
    const int64_t columns = tiling_.window().last().part.end - first_column_;
    Cursor at(tiling_.output_width());
#pragma unroll kUnrolled
    for (int k = 0; k < kOwn; ++k, at.Advance()) {
      if (at.row >= tiling_.output_rows() || at.column >= columns) continue;
      const auto [offset, place] = output_rows_[at.row];
      if (offset != kOutside) visit(k, place + at.column, offset + first_column_ + at.column);
    }
  }

 private:
  using Cursor = RowCursor<kThreads>;

  // A narrow tile has many rows, so it looks for its columns in the input only once.
  __host__ __device__ static int ListedColumns(const Tiling& tiling) {
    return tiling.width().value() <= kThreads ? static_cast<int>(tiling.width().value()) : 0;
  }
  // Of rows and columns in the input. An even number keeps the elements after them aligned.
  __host__ __device__ static int64_t Offsets(const Tiling& tiling) {
    return RoundUp(tiling.rows() + ListedColumns(tiling), 2);
  }

  __device__ int64_t Locate(int column) const {
    const WindowAxis& last = tiling_.window().last();
    return last.Locate(first_column_ + last.origin + column, tiling_.window().boundary);
  }

  // Finds the input's element for each of this thread's in turn.
  struct Source {
    __device__ explicit Source(const BlockTile& of)
        : tile(of),
          first(of.first_column_ + of.tiling_.window().last().origin),
          inside(first >= 0 &&
                 first + of.tiling_.width().value() <= of.tiling_.window().last().length),
          at(of.tiling_.width()) {}

    // Negative if there is none.
    __device__ __forceinline__ int64_t Next() {
      const int64_t row = at.row < tile.tiling_.rows() ? tile.input_rows_[at.row] : kOutside;
      const int64_t column = inside                            ? first + at.column
                             : ListedColumns(tile.tiling_) > 0 ? tile.input_columns_[at.column]
                                                               : tile.Locate(at.column);
      at.Advance();
      return (row | column) >= 0 ? row + column : kOutside;
    }

    const BlockTile& tile;
    int64_t first;
    bool inside;
    Cursor at;
  };

  static int64_t SharedBytes(const Tiling& tiling) {
    return tiling.output_rows() * int64_t{sizeof(Tiling::OutputRow)} +
           Offsets(tiling) * int64_t{sizeof(int64_t)} +
           tiling.size() * int64_t{kBuffers * sizeof(T)};
  }

  const Tiling& tiling_;
  int64_t first_column_;
  Tiling::OutputRow* output_rows_;
  int64_t* input_rows_;
  int64_t* input_columns_;
  T* elements_;
};

}  // namespace gpulane
