load("//gpu/ops:op.bzl", "operation")

operation(
    name = "iir",
    private_deps = ["//gpu/ops/carry"],
    deps = ["//gpu/ops:stages"],
)
