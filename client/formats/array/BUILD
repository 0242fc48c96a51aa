load("//bazel:joined.bzl", "joined_library")

# .npy, .npz and raw files.
joined_library(
    name = "array",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//client/cli:__subpackages__",
        "//client/formats:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:quote",
        "//base:status_macros",
        "//client:array",
        "//client/formats:dataset",
        "//client/formats:read_options",
        "//client/formats/sound",
        "@env//:zip",
    ],
)
