load("//bazel:joined.bzl", "joined_library")

# The log, the metrics and the load reports.
joined_library(
    name = "monitoring",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkopts = ["-lutf8_validity"],
    visibility = [
        "//server/process:__pkg__",
        "//server/rpc:__subpackages__",
    ],
    deps = [
        "//base:mutex",
        "//base:periodic",
        "//base:reason",
        "//gpu/schedule",
        "//proto:messages",
        "//server/security",
        "@env//:grpc",
        "@env//:prometheus",
    ],
)
