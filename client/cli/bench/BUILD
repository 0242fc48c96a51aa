load("//bazel:joined.bzl", "joined_library")

# gpulane bench.
joined_library(
    name = "bench",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//client/cli/commands:__pkg__"],
    deps = [
        "//base:byte_size",
        "//base:clock",
        "//base:reason",
        "//base:status_macros",
        "//client",
        "//client/cli/args",
        "//client/cli/files",
        "//client/cli/layout",
        "//client/cli/output",
        "//client/cli/steps",
        "//client/formats:dataset",
    ],
)
