load("//bazel:joined.bzl", "joined_library")

# What all images share, and PNG and JPEG.
joined_library(
    name = "image",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//client/cli:__subpackages__",
        "//client/formats:__pkg__",
        "//client/formats/tiff:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:status_macros",
        "//client/formats:dataset",
        "//client/formats:read_options",
        "@env//:jpeg",
        "@env//:png",
        "@env//:tiff",
        "@env//:zlib",
    ],
)
