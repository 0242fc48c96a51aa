load("//bazel:joined.bzl", "joined_library")

# Turns steps, as they are typed, into a request.
joined_library(
    name = "steps",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//client/cli/bench:__pkg__",
        "//client/cli/commands:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:quote",
        "//base:status_macros",
        "//base:suggestion",
        "//client:array",
        "//client/cli/args",
        "//client/cli/design",
        "//client/cli/files",
        "//client/cli/layout",
        "//client/cli/operands",
        "//client/cli/output",
        "//client/formats",
        "//client/formats:dataset",
        "//client/formats/image",
        "//client/formats/table",
    ],
)
