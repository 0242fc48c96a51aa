# Draws results as pictures for people to read.
cc_library(
    name = "picture",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//client/cli/commands:__pkg__"],
    deps = [
        "//base:status_macros",
        "//client:array",
        "//client/formats:dataset",
    ],
)
