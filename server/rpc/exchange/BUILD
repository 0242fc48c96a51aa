load("//bazel:joined.bzl", "joined_library")

# Many calls on one open stream, which is gRPC's or a Unix socket.
joined_library(
    name = "exchange",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//server/rpc/handlers:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:descriptor",
        "//base:frames",
        "//base:mutex",
        "//base:reason",
        "//base:status_macros",
        "//proto:messages",
        "//server/codec",
        "//server/limits",
        "//server/regions",
        "//server/rpc",
        "@env//:grpc",
    ],
)
