#pragma once

#include "gpu/array/divisor.h"

namespace gpulane {

// A thread's way through rows of some width, of whose elements it takes every kThreads-th.
template <int kThreads>
struct RowCursor {
  __device__ explicit RowCursor(const Divisor& of)
      : width(of.value()),
        row(of.Quotient(threadIdx.x)),
        column(threadIdx.x - row * width),
        rows_a_step(of.Quotient(kThreads)),
        columns_a_step(kThreads - rows_a_step * width) {}

  __device__ void Advance() {
    row += rows_a_step;
    column += columns_a_step;
    if (column >= width) column -= width, ++row;
  }

  int width;
  int row;
  int column;
  int rows_a_step;
  int columns_a_step;
};

}  // namespace gpulane
