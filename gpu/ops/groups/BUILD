load("//gpu/ops:op.bzl", "operation")

operation(
    name = "groups",
    cuda_deps = ["//gpu/ops:select"],
    private_deps = ["//gpu/ops/carry"],
    deps = [
        "//gpu/ops:stages",
        "//gpu/ops/gather",
        "//gpu/ops/generate",
        "//gpu/ops/scan",
        "//gpu/ops/search",
        "//gpu/ops/segment",
        "//gpu/ops/sort",
        "//gpu/ops/unique",
    ],
)
