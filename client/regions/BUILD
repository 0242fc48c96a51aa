load("//bazel:joined.bzl", "joined_library")

# Memory that is shared with a daemon on this host, and the socket that it comes by.
joined_library(
    name = "regions",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//client/rpc:__pkg__"],
    deps = [
        "//base:abstract_address",
        "//base:byte_size",
        "//base:descriptor",
        "//base:mutex",
        "//base:reason",
        "//base:status_macros",
        "//proto:messages",
    ],
)
