load("//bazel:joined.bzl", "joined_library")

# A command's inputs and outputs: files, pipes and stored arrays.
joined_library(
    name = "files",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//client/cli:__subpackages__"],
    deps = [
        "//base:byte_size",
        "//base:descriptor",
        "//base:mutex",
        "//base:quote",
        "//base:small_file",
        "//base:status_macros",
        "//base:token",
        "//client:private_daemon",
        "//client/cli/args",
        "//client/cli/output",
        "//client/formats",
        "//client/formats:dataset",
        "//client/formats/array",
        "//client/formats/image",
        "//client/formats/sound",
        "//client/formats/table",
    ],
)
