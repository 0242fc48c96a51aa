load("//bazel:joined.bzl", "joined_library")

# What all calls do alike, and the reactors that handlers build on.
joined_library(
    name = "rpc",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//server/process:__pkg__",
        "//server/rpc:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:default_address",
        "//base:limit",
        "//base:loopback",
        "//base:mutex",
        "//base:periodic",
        "//base:quote",
        "//base:reason",
        "//base:status_macros",
        "//base:token",
        "//base:version",
        "//gpu/array",
        "//gpu/exec",
        "//gpu/flow",
        "//gpu/plan",
        "//gpu/schedule",
        "//gpu/store",
        "//proto:messages",
        "//server/codec",
        "//server/limits",
        "//server/monitoring",
        "//server/regions",
        "//server/security",
        "@env//:grpc",
    ],
)
