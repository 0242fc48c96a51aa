load("//bazel:joined.bzl", "joined_library")

# TIFF, with what ImageJ, OME, tifffile and GDAL keep in it.
joined_library(
    name = "tiff",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//client/formats:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:quote",
        "//base:status_macros",
        "//client/formats:dataset",
        "//client/formats:read_options",
        "//client/formats/image",
        "@env//:pugixml",
        "@env//:tiff",
    ],
)
