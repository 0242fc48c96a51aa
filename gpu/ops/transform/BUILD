load("//gpu/ops:op.bzl", "operation")

operation(
    name = "transform",
    cpu_deps = ["@env//:highway"],
    # A plan makes its casts and its fused passes of these.
    users = ["//gpu/plan:__pkg__"],
)
