load("//bazel:joined.bzl", "joined_library")

# The daemon's process: its flags, listeners, start and end.
joined_library(
    name = "process",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//server:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:byte_size",
        "//base:clock",
        "//base:descriptor",
        "//base:flag_parsing",
        "//base:limit",
        "//base:lines",
        "//base:loopback",
        "//base:mutex",
        "//base:process",
        "//base:quote",
        "//base:small_file",
        "//base:status_macros",
        "//base:version",
        "//gpu/device:discovery",
        "//gpu/schedule",
        "//server/limits",
        "//server/rpc",
        "//server/rpc/handlers",
        "@env//:grpc",
    ],
)
