load("//gpu/ops:op.bzl", "operation")

operation(
    name = "groups",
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
