load("//bazel:joined.bzl", "joined_library")

# Who a caller is: TLS, tokens and peers.
joined_library(
    name = "security",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//server/monitoring:__pkg__",
        "//server/process:__pkg__",
        "//server/rpc:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:abstract_address",
        "//base:descriptor",
        "//base:lines",
        "//base:loopback",
        "//base:mutex",
        "//base:periodic",
        "//base:quote",
        "//base:small_file",
        "//base:token",
        "@env//:crypto",
        "@env//:grpc",
    ],
)
