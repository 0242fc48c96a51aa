load("//gpu/ops:op.bzl", "operation")

operation(
    name = "convolve_pass",
    # A plan makes these of neighbouring kernels.
    users = ["//gpu/plan:__pkg__"],
    deps = [
        "//gpu/ops/convolve",
        "//gpu/ops/transform",
    ],
)
