load("//bazel:joined.bzl", "joined_library")

# Designs filters and windows as SciPy does.
joined_library(
    name = "design",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//client/cli/operands:__pkg__",
        "//client/cli/steps:__pkg__",
    ],
    deps = [
        "//base:quote",
        "//base:status_macros",
        "//client/cli/files",
    ],
)
