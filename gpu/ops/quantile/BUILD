load("//gpu/ops:op.bzl", "operation")

operation(
    name = "quantile",
    cpu_deps = ["@env//:highway"],
)
