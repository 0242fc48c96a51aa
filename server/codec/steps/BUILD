load("//bazel:joined.bzl", "joined_library")

# Turns each step of a request into the operations of a plan.
joined_library(
    name = "steps",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//server/codec:__pkg__"],
    deps = [
        "//base:quote",
        "//base:status_macros",
        "//gpu/array",
        "//gpu/ops",
        "//gpu/ops:contract",
        "//gpu/plan",
        "//proto:messages",
        "//server/codec:enums",
    ],
)
