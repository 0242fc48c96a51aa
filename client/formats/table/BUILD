load("//bazel:joined.bzl", "joined_library")

# CSV and other tables of text.
joined_library(
    name = "table",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkopts = ["-liconv"],
    visibility = [
        "//client/cli:__subpackages__",
        "//client/formats:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:quote",
        "//base:status_macros",
        "//client/formats:dataset",
    ],
)
