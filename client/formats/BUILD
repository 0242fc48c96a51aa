load("//bazel:joined.bzl", "joined_library")

package(default_visibility = [
    "//client/cli:__subpackages__",
    "//client/formats:__subpackages__",
    "//tests:__subpackages__",
])

# What every format reads from, gives and writes to.
joined_library(
    name = "dataset",
    srcs = [
        "elements.cc",
        "input_file.cc",
        "output_file.cc",
    ],
    hdrs = [
        "dataset.h",
        "elements.h",
        "format.h",
        "input_file.h",
        "loss.h",
        "memory_reader.h",
        "output_file.h",
    ],
    deps = [
        "//base:descriptor",
        "//client:array",
    ],
)

cc_library(
    name = "read_options",
    hdrs = ["read_options.h"],
    deps = ["//client/formats/table"],
)

# Reads and writes a file of any format.
joined_library(
    name = "formats",
    srcs = [
        "columns.cc",
        "reader.cc",
        "writer.cc",
    ],
    hdrs = [
        "columns.h",
        "reader.h",
        "writer.h",
    ],
    linkopts = ["-lutf8_validity"],
    deps = [
        "//base:suggestion",
        "//client/formats/array",
        "//client/formats/image",
        "//client/formats/sound",
        "//client/formats/table",
        "//client/formats/tiff",
    ],
)
