#pragma once

namespace gpulane {

// What the compiler knows to follow from one number, it computes once and keeps, which in an
// unrolled loop takes a register for each element. This makes it forget.
__device__ inline int Afresh(int number) {
  asm volatile("" : "+r"(number));
  return number;
}

}  // namespace gpulane
