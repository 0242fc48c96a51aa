load("//gpu/ops:op.bzl", "operation")

operation(
    name = "resample",
    deps = ["//gpu/ops/window"],
)
