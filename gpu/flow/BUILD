load("//bazel:joined.bzl", "joined_library")

# Turns an endless input into a series of ordinary jobs.
joined_library(
    name = "flow",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//gpu:__pkg__",
        "//server/codec:__pkg__",
        "//server/rpc:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:byte_size",
        "//base:limit",
        "//base:quote",
        "//base:reason",
        "//base:status_macros",
        "//gpu/exec",
        "//gpu/ops/carry",
        "//gpu/plan",
    ],
    alwayslink = True,
)
