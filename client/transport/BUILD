load("//bazel:joined.bzl", "joined_library")

# Carries one request to one daemon, by the transport that suits it.
joined_library(
    name = "transport",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//client:__pkg__",
        "//client/fleet:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:byte_size",
        "//base:cord",
        "//base:mutex",
        "//base:periodic",
        "//base:status_macros",
        "//base:thread_pool",
        "//client:request",
        "//client/rpc",
    ],
)
