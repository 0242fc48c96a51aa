load("//gpu/ops:op.bzl", "operation")

operation(
    name = "scatter",
    private_deps = ["//gpu/ops/transform"],
    deps = [
        "//gpu/ops/gather",
        "//gpu/ops/move",
    ],
)
