load("//bazel:joined.bzl", "joined_library")

# A step's further arrays, as people type them: numbers, presets and files.
joined_library(
    name = "operands",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//client/cli/steps:__pkg__",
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
        "//client/cli/output",
        "//client/formats:dataset",
        "//client/formats/table",
    ],
)
