load("//bazel:joined.bzl", "joined_library")

# Arrays that stay on a device between jobs.
joined_library(
    name = "store",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//gpu:__pkg__",
        "//server:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:clock",
        "//base:identity",
        "//base:mutex",
        "//base:periodic",
        "//base:reason",
        "//base:status_macros",
        "//gpu/plan",
        "//gpu/schedule",
    ],
    alwayslink = True,
)
