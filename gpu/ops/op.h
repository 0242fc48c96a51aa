#pragma once

#include <variant>

#include "gpu/ops/convolve/convolve.h"
#include "gpu/ops/filter/filter.h"
#include "gpu/ops/gather/gather.h"
#include "gpu/ops/generate/generate.h"
#include "gpu/ops/increment/increment.h"
#include "gpu/ops/reduce/reduce.h"
#include "gpu/ops/scan/scan.h"
#include "gpu/ops/sort/sort.h"
#include "gpu/ops/splice/splice.h"
#include "gpu/ops/transform/elementwise.h"
#include "gpu/ops/unique/runs.h"

namespace gpulane {

// Every operation is a plain struct of its parameters, with:
//
//   Describe          checks the operands and gives the types and shapes of the results.
//   Choose(context)   picks a device's algorithm for operands that Describe accepted, after their
//                     casts, and sizes its scratch memory.
//   Run(context)      computes one Part: at once on the CPU, or queued on the stream with CUDA.
//
// Choose and Run have one overload for each kind of device.
using Op = std::variant<Increment, Elementwise, Convolve, Sort, Reduce, Scan, Gather, Reverse,
                        Filter, Partition, Runs, Generate, Splice>;

}  // namespace gpulane
