load("//gpu/ops:op.bzl", "operation")

operation(
    name = "move",
    deps = ["//gpu/ops/window"],
)
