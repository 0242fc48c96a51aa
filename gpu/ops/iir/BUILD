load("//gpu/ops:op.bzl", "operation")

operation(
    name = "iir",
    private_deps = ["//gpu/ops/carry"],
    deps = [
        "//base:mutex",
        "//gpu/ops:stages",
        "//gpu/ops/reduce",
    ],
)
