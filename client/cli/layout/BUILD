load("//bazel:joined.bzl", "joined_library")

# Follows the axes and the sample rate of a command's input through its steps.
joined_library(
    name = "layout",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//client/cli/bench:__pkg__",
        "//client/cli/commands:__pkg__",
        "//client/cli/steps:__pkg__",
    ],
    deps = [
        "//base:mutex",
        "//base:reason",
        "//base:status_macros",
        "//client/cli/args",
        "//client/cli/files",
    ],
)
