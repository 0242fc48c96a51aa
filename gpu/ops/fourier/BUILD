load("//gpu/ops:op.bzl", "operation")

operation(
    name = "fourier",
    cuda_deps = [
        "//gpu/fft:cufft",
        "//gpu/ops/move",
    ],
    deps = [
        "//gpu/fft:kind",
        "//gpu/fft:mixed_radix",
        "//gpu/ops:stages",
    ],
)
