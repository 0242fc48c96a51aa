load("//bazel:joined.bzl", "joined_library")

# Parses the command line, and runs each command.
joined_library(
    name = "commands",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//client/cli:__pkg__"],
    deps = [
        "//base:byte_size",
        "//base:reason",
        "//base:status_macros",
        "//base:version",
        "//client",
        "//client/cli/args",
        "//client/cli/bench",
        "//client/cli/files",
        "//client/cli/layout",
        "//client/cli/output",
        "//client/cli/picture",
        "//client/cli/steps",
        "//client/formats:dataset",
    ],
)
