OPERATIONS = [
    "concatenate",
    "convolve",
    "filter",
    "gather",
    "generate",
    "groups",
    "histogram",
    "increment",
    "move",
    "power",
    "quantile",
    "reduce",
    "scan",
    "scatter",
    "search",
    "segment",
    "sort",
    "splice",
    "transform",
    "unique",
]

# What an operation is asked and what it answers. This is all that the runtime sees of one.
cc_library(
    name = "contract",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//gpu:users"],
    deps = ["//gpu/array"],
    alwayslink = True,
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
