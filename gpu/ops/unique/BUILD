load("//gpu/ops:op.bzl", "operation")

operation(
    name = "unique",
    cuda_deps = [
        "//gpu/ops:select",
        "//gpu/ops:tally",
        "//gpu/ops/scan",
    ],
)
