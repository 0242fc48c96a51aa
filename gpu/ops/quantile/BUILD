load("//gpu/ops:op.bzl", "operation")

operation(name = "quantile")
