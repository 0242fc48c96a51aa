load("//bazel:joined.bzl", "joined_library")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "array",
    srcs = ["array.cc"],
    hdrs = ["array.h"],
    deps = [
        "//base:byte_size",
        "//base:huge_pages",
        "//base:status_macros",
        "//proto:messages",
    ],
)

cc_library(
    name = "credentials",
    hdrs = ["credentials.h"],
)

cc_library(
    name = "request",
    srcs = ["request.cc"],
    hdrs = ["request.h"],
    deps = [":array"],
)

joined_library(
    name = "client",
    srcs = [
        "client.cc",
        "flow.cc",
    ],
    hdrs = [
        "client.h",
        "flow.h",
    ],
    deps = [
        ":credentials",
        ":request",
        "//base:default_address",
        "//base:mutex",
        "//base:periodic",
        "//base:reason",
        "//client/device",
        "//client/fleet",
        "//client/rpc",
        "//client/transport",
    ],
)

cc_library(
    name = "private_daemon",
    srcs = ["private_daemon.cc"],
    hdrs = ["private_daemon.h"],
    deps = [":client"],
)
