load("//gpu/ops:op.bzl", "operation")

operation(
    name = "scatter",
    cuda_deps = ["//gpu/ops/gather:pick"],
    private_deps = ["//gpu/ops/transform"],
    deps = [
        "//gpu/ops/gather",
        "//gpu/ops/move",
    ],
)
