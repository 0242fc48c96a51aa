load("//gpu/ops:op.bzl", "operation")

operation(name = "concatenate")
