load("//bazel:joined.bzl", "joined_library")

# Regions in a GPU's memory, which this process maps through CUDA's driver.
joined_library(
    name = "device",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//client:__pkg__"],
    deps = [
        "//base:status_macros",
        "//client:array",
        "//client/rpc",
    ],
)
