load("//gpu/ops:op.bzl", "operation")

operation(
    name = "lines",
    # A plan makes these of neighbouring kernels.
    users = ["//gpu/plan:__pkg__"],
    deps = [
        "//gpu/ops:stages",
        "//gpu/ops/reduce",
        "//gpu/ops/transform",
    ],
)
