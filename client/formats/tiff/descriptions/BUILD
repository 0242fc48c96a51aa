load("//bazel:joined.bzl", "joined_library")

# What ImageJ, OME and tifffile say of a TIFF's pages.
joined_library(
    name = "descriptions",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//client/formats/tiff:__pkg__"],
    deps = [
        "//base:quote",
        "//base:status_macros",
        "//client/formats:dataset",
        "//client/formats/image",
        "@env//:pugixml",
    ],
)
