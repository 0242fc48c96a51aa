load("//bazel:joined.bzl", "joined_library")

# Sound files.
joined_library(
    name = "sound",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//client/cli:__subpackages__",
        "//client/formats:__pkg__",
        "//client/formats/array:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:mutex",
        "//base:quote",
        "//base:status_macros",
        "//client:array",
        "//client/formats:dataset",
        "//client/formats:read_options",
        "@env//:mpg123",
        "@env//:sndfile",
    ],
)
