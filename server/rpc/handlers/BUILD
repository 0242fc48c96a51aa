load("//bazel:joined.bzl", "joined_library")

# The service, with a handler for each RPC.
joined_library(
    name = "handlers",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//server/process:__pkg__"],
    deps = [
        "//base:quote",
        "//base:reason",
        "//base:status_macros",
        "//base:token",
        "//base:version",
        "//gpu/flow",
        "//gpu/plan",
        "//proto:health_messages",
        "//proto:messages",
        "//proto:reflection_messages",
        "//server/codec",
        "//server/limits",
        "//server/rpc",
        "//server/rpc/exchange",
        "@env//:grpc",
    ],
)
