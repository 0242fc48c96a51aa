load("//gpu/ops:op.bzl", "operation")

operation(
    name = "convolve",
    cpu_deps = [
        "//gpu/fft:vector_fft",
        "@env//:highway",
    ],
    cuda_deps = ["//gpu/fft:block_fft"],
    deps = [
        "//gpu/fft:block_layout",
        "//gpu/ops/window",
    ],
)
