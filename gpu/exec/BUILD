load("//bazel:joined.bzl", "joined_library")

# Runs one job on a device's lanes and slots.
joined_library(
    name = "exec",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = ["@env//:nvtx"],
    visibility = [
        "//bench:__pkg__",
        "//gpu/flow:__pkg__",
        "//gpu/schedule:__pkg__",
        "//server:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:bounded_cache",
        "//base:byte_size",
        "//base:clock",
        "//base:cord",
        "//base:limit",
        "//base:mutex",
        "//base:reason",
        "//base:status_macros",
        "//base:thread_pool",
        "//gpu/array",
        "//gpu/device",
        "//gpu/plan",
    ],
    alwayslink = True,
)
