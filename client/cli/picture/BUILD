load("//bazel:joined.bzl", "joined_library")

# Draws results as pictures for people to read.
joined_library(
    name = "picture",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//client/cli/commands:__pkg__"],
    deps = [
        "//base:status_macros",
        "//client:array",
        "//client/formats:dataset",
    ],
)
