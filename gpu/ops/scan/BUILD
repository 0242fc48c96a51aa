load("//gpu/ops:op.bzl", "operation")

operation(
    name = "scan",
    private_deps = [
        "//gpu/ops/carry",
        "//gpu/ops/reduce",
    ],
)
