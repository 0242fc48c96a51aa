load("//gpu/ops:op.bzl", "operation")

operation(
    name = "histogram",
    private_deps = ["//gpu/ops/carry"],
)
