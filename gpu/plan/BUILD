load("//bazel:joined.bzl", "joined_library")

# Checks a request and plans it: casts, fusion, algorithms and buffers.
joined_library(
    name = "plan",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//bench:__pkg__",
        "//gpu:__pkg__",
        "//gpu/exec:__pkg__",
        "//gpu/flow:__pkg__",
        "//gpu/schedule:__pkg__",
        "//gpu/store:__pkg__",
        "//server:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:cord",
        "//base:identity",
        "//base:mutex",
        "//base:quote",
        "//base:reason",
        "//base:status_macros",
        "//gpu/array",
        "//gpu/device",
        "//gpu/ops:contract",
        "//gpu/ops/convolve_pass",
        "//gpu/ops/lines",
        "//gpu/ops/transform",
    ],
    alwayslink = True,
)
