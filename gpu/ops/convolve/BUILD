load("//gpu/ops:op.bzl", "operation")

operation(
    name = "convolve",
    cpu_deps = ["@env//:highway"],
    cuda_deps = ["//gpu/fft"],
)
