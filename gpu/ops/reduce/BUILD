load("//gpu/ops:op.bzl", "operation")

operation(
    name = "reduce",
    private_deps = ["//gpu/ops/carry"],
)
