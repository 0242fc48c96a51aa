load("//gpu/ops:op.bzl", "operation")

operation(
    name = "sort",
    cpu_deps = ["@env//:highway"],
    cuda_deps = [
        "//gpu/ops:stages",
        "//gpu/ops:tally",
        "//gpu/ops/gather:pick",
        "//gpu/ops/move",
        "//gpu/ops/scan",
    ],
)
