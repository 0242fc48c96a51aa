load("//gpu/ops:op.bzl", "operation")

operation(
    name = "rank",
    cpu_deps = [
        "//gpu/ops/window:cpu_tile",
        "@env//:highway",
    ],
    cuda_deps = [
        "//gpu/ops:stages",
        "//gpu/ops/sort",
        "//gpu/ops/window:block_tile",
    ],
    deps = ["//gpu/ops/window:tiling"],
)
