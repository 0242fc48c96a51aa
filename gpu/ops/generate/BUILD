load("//gpu/ops:op.bzl", "operation")

operation(
    name = "generate",
    private_deps = ["//gpu/ops/carry"],
)
