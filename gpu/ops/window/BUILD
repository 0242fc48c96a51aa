load("//bazel:joined.bzl", "joined_library")

# What the operations that slide a window over an array share.
package(default_visibility = ["//gpu/ops:__subpackages__"])

joined_library(
    name = "window",
    srcs = [
        "arguments.cc",
        "halo.cc",
        "window.cc",
    ],
    hdrs = [
        "arguments.h",
        "boundary.h",
        "halo.h",
        "mode.h",
        "window.h",
    ],
    deps = ["//gpu/ops:contract"],
    alwayslink = True,
)

cc_library(
    name = "tiling",
    srcs = ["tiling.cc"],
    hdrs = ["tiling.h"],
    deps = [":window"],
    alwayslink = True,
)

cc_library(
    name = "cpu_tile",
    hdrs = ["cpu_tile.h"],
    deps = [
        ":tiling",
        "//gpu/device/cpu:context",
    ],
)

cc_library(
    name = "block_tile",
    hdrs = [
        "block_tile.cuh",
        "row_cursor.cuh",
    ],
    deps = [
        ":tiling",
        "//gpu/device/cuda:context",
    ],
)
