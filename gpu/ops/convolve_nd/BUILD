load("//gpu/ops:op.bzl", "operation")

operation(
    name = "convolve_nd",
    cpu_deps = ["//gpu/ops/window:cpu_tile"],
    cuda_deps = [
        "//gpu/fft:block_fft",
        "//gpu/ops/window:block_tile",
    ],
    deps = [
        "//gpu/fft:mixed_radix",
        "//gpu/ops:stages",
        "//gpu/ops/convolve",
        "//gpu/ops/fourier",
        "//gpu/ops/move",
        "//gpu/ops/rank",
    ],
)
