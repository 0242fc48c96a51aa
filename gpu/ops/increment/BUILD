load("//gpu/ops:op.bzl", "operation")

operation(
    name = "increment",
    private_deps = ["//gpu/ops/transform"],
)
