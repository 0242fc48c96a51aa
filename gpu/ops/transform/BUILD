load("//gpu/ops:op.bzl", "operation")

operation(
    name = "transform",
    # A plan makes its casts and its fused passes of these.
    users = ["//gpu/plan:__pkg__"],
)
