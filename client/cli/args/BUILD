load("//bazel:joined.bzl", "joined_library")

# The parsed command line, and the flags that commands share.
joined_library(
    name = "args",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//client/cli:__subpackages__"],
    deps = [
        "//base:byte_size",
        "//base:flag_parsing",
        "//base:quote",
        "//base:status_macros",
        "//base:suggestion",
        "//client",
        "//client/formats",
        "//client/formats:read_options",
        "//client/formats/array",
    ],
)
