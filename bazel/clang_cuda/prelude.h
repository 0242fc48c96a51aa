// Lets Clang's tools parse the .cu files. Its CUDA wrapper includes two headers that this toolkit
// lacks, for which the files beside this one stand in.
#include <__clang_cuda_runtime_wrapper.h>

// Clang has no such attribute.
#undef __maxnreg__
#define __maxnreg__(count)

// It lacks this overload too.
__device__ unsigned long __ldcs(const unsigned long* address);
