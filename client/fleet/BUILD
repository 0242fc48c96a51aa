load("//bazel:joined.bzl", "joined_library")

# Chooses a daemon for each call, and retries.
joined_library(
    name = "fleet",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//client:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:descriptor",
        "//base:loopback",
        "//base:mutex",
        "//base:periodic",
        "//base:reason",
        "//base:status_macros",
        "//client/rpc",
        "//client/transport",
    ],
)
