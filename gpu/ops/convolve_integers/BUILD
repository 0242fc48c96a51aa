load("//gpu/ops:op.bzl", "operation")

operation(
    name = "convolve_integers",
    deps = [
        "//gpu/ops:stages",
        "//gpu/ops/convolve",
        "//gpu/ops/convolve_nd",
        "//gpu/ops/reduce",
        "//gpu/ops/transform",
    ],
)
