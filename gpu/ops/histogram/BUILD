load("//gpu/ops:op.bzl", "operation")

operation(
    name = "histogram",
    cuda_deps = ["//gpu/ops:tally"],
    private_deps = ["//gpu/ops/carry"],
)
