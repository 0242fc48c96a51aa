load("//bazel:joined.bzl", "joined_library")

cc_library(
    name = "enums",
    hdrs = ["enum_codec.h"],
    visibility = ["//server/codec/steps:__pkg__"],
    deps = [
        "//base:reason",
        "//base:status_macros",
        "//gpu/array",
        "//gpu/ops",
        "//proto:messages",
    ],
)

# Translates between the contract's messages and plans.
joined_library(
    name = "codec",
    srcs = glob(["*.cc"]),
    hdrs = glob(
        ["*.h"],
        exclude = ["enum_codec.h"],
    ),
    visibility = [
        "//bench:__pkg__",
        "//server/process:__pkg__",
        "//server/rpc:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":enums",
        "//base:bounded_cache",
        "//base:byte_size",
        "//base:limit",
        "//base:quote",
        "//base:reason",
        "//base:status_macros",
        "//base:version",
        "//gpu/array",
        "//gpu/exec",
        "//gpu/flow",
        "//gpu/ops:contract",
        "//gpu/plan",
        "//gpu/schedule",
        "//gpu/store",
        "//proto:messages",
        "//server/codec/steps",
        "//server/regions",
    ],
)
