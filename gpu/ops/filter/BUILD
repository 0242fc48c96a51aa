load("//gpu/ops:op.bzl", "operation")

operation(
    name = "filter",
    cuda_deps = ["//gpu/ops:select"],
)
