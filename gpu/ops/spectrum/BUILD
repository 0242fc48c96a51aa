load("//gpu/ops:op.bzl", "operation")

operation(
    name = "spectrum",
    # A butterfly stays in registers only if its loops are unrolled.
    cpu_copts = ["-fpeel-loops"],
    cuda_deps = ["//gpu/fft:block_fft"],
    deps = [
        "//gpu/fft:mixed_radix",
        "//gpu/ops:stages",
        "//gpu/ops/reduce",
        "//gpu/ops/window",
    ],
)
