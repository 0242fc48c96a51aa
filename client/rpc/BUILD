load("//bazel:joined.bzl", "joined_library")

# The connections to one daemon, and single RPCs on them.
joined_library(
    name = "rpc",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//client:__pkg__",
        "//client/device:__pkg__",
        "//client/fleet:__pkg__",
        "//client/transport:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:byte_size",
        "//base:descriptor",
        "//base:frames",
        "//base:loopback",
        "//base:mutex",
        "//base:openssl_at_exit",
        "//base:quote",
        "//base:reason",
        "//base:small_file",
        "//base:status_macros",
        "//base:thread_pool",
        "//client:credentials",
        "//client/regions",
        "//proto:health_service",
        "//proto:messages",
        "//proto:service",
        "@env//:grpc",
    ],
)
