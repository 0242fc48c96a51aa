load("//gpu/ops:op.bzl", "operation")

operation(
    name = "fourier",
    # A butterfly stays in registers only if its loops are unrolled.
    cpu_copts = ["-fpeel-loops"],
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
