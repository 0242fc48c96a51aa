load("//bazel:joined.bzl", "joined_library")

OPERATIONS = [
    "concatenate",
    "convolve",
    "convolve_integers",
    "convolve_nd",
    "convolve_pass",
    "filter",
    "fourier",
    "gather",
    "generate",
    "groups",
    "histogram",
    "iir",
    "increment",
    "lines",
    "move",
    "power",
    "quantile",
    "rank",
    "reduce",
    "resample",
    "scan",
    "scatter",
    "search",
    "segment",
    "sort",
    "spectrum",
    "splice",
    "transform",
    "unique",
]

# What an operation is asked and what it answers. This is all that the runtime sees of one.
joined_library(
    name = "contract",
    srcs = glob(["*.cc"]),
    hdrs = glob(
        ["*.h"],
        exclude = ["stages.h"],
    ),
    visibility = ["//gpu:users"],
    deps = ["//gpu/array"],
    alwayslink = True,
)

cc_library(
    name = "stages",
    hdrs = ["stages.h"],
    visibility = [":__subpackages__"],
    deps = [":contract"],
)

cc_library(
    name = "select",
    hdrs = ["select.cuh"],
    visibility = [":__subpackages__"],
    deps = [
        ":stages",
        "//gpu/device/cuda:context",
    ],
)

cc_library(
    name = "tally",
    hdrs = ["tally.cuh"],
    visibility = [":__subpackages__"],
    deps = ["//gpu/device/cuda:context"],
)

# The operations themselves, for those who make them.
cc_library(
    name = "ops",
    visibility = [
        "//server/codec:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = ["//gpu/ops/" + operation for operation in OPERATIONS],
)

[
    cc_library(
        name = device,
        visibility = ["//gpu/device/%s:__pkg__" % device],
        deps = ["//gpu/ops/%s:%s" % (operation, device) for operation in OPERATIONS],
    )
    for device in ("cpu", "cuda")
]
