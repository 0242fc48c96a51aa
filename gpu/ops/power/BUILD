load("//gpu/ops:op.bzl", "operation")

operation(
    name = "power",
    deps = ["//gpu/ops/transform"],
)
