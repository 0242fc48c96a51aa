load("//gpu/ops:op.bzl", "operation")

operation(
    name = "spectrum",
    cuda_deps = ["//gpu/fft:block_fft"],
    deps = [
        "//gpu/fft:mixed_radix",
        "//gpu/ops:stages",
        "//gpu/ops/reduce",
        "//gpu/ops/window",
    ],
)
