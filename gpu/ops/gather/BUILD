load("//gpu/ops:op.bzl", "operation")

operation(
    name = "gather",
    cuda_deps = [
        "//gpu/ops:stages",
        "//gpu/ops/move",
    ],
)

cc_library(
    name = "pick",
    hdrs = ["pick.cuh"],
    visibility = ["//gpu/ops:__subpackages__"],
    deps = ["//gpu/device/cuda:context"],
)
