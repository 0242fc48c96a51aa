cc_library(
    name = "fft",
    hdrs = ["block_fft.cuh"],
    visibility = ["//gpu:users"],
)
