load("//gpu/ops:op.bzl", "operation")

operation(
    name = "segment",
    deps = ["//gpu/ops/reduce"],
)
