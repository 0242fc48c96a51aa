load("//bazel:joined.bzl", "joined_library")

# Decides which job runs when, and on which device.
joined_library(
    name = "schedule",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//gpu:__pkg__",
        "//gpu/store:__pkg__",
        "//server:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:byte_size",
        "//base:clock",
        "//base:limit",
        "//base:mutex",
        "//base:reason",
        "//base:status_macros",
        "//gpu/exec",
    ],
    alwayslink = True,
)
