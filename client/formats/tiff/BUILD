load("//bazel:joined.bzl", "joined_library")

# Reads and writes TIFF, with its metadata.
joined_library(
    name = "tiff",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//client/formats:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:byte_size",
        "//base:quote",
        "//base:status_macros",
        "//client/formats:dataset",
        "//client/formats:read_options",
        "//client/formats/image",
        "//client/formats/tiff/descriptions",
        "@env//:tiff",
    ],
)
