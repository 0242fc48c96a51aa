"""Bazel's built-in repositories declare bzl_library targets; nothing here builds them."""

def bzl_library(**_kwargs):
    pass
