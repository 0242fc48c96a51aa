load("//bazel:joined.bzl", "joined_library")

# Memory that the daemon shares with callers on its host.
joined_library(
    name = "regions",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//server:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:abstract_address",
        "//base:descriptor",
        "//base:mutex",
        "//base:reason",
        "//base:status_macros",
        "//base:token",
        "//base:try_thread",
        "//gpu/device/cpu",
        "//gpu/schedule",
        "//server/limits",
    ],
)
