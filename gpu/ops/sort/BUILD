load("//gpu/ops:op.bzl", "operation")

operation(
    name = "sort",
    cpu_deps = ["@env//:highway"],
)
