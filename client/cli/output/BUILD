load("//bazel:joined.bzl", "joined_library")

# What the terminal shows: messages, progress, reports and traces.
joined_library(
    name = "output",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkopts = ["-lutf8_validity"],
    visibility = ["//client/cli:__subpackages__"],
    deps = [
        "//base:byte_size",
        "//base:mutex",
        "//base:periodic",
        "//base:status_macros",
        "//client",
        "//client/formats:dataset",
        "//client/formats/table",
        "//proto:messages",
    ],
)
