// CUDA 13 removed this header.
