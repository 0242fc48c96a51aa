load("//bazel:joined.bzl", "joined_library")

package(default_visibility = ["//gpu:users"])

cc_library(
    name = "device",
    hdrs = [
        "device.h",
        "device_info.h",
        "lane.h",
    ],
    deps = [
        "//base:descriptor",
        "//base:reason",
        "//gpu/ops:contract",
    ],
)

joined_library(
    name = "discovery",
    srcs = [
        "discovery.cc",
        "peer_check.cc",
    ],
    hdrs = [
        "discovery.h",
        "peer_check.h",
    ],
    deps = [
        ":device",
        "//gpu/device/cpu",
        "//gpu/device/cuda",
    ],
    alwayslink = True,
)
