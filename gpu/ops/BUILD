package(default_visibility = ["//gpu:users"])

OPERATIONS = [
    "convolve",
    "filter",
    "gather",
    "generate",
    "increment",
    "reduce",
    "scan",
    "sort",
    "splice",
    "transform",
    "unique",
]

cc_library(
    name = "contract",
    srcs = [
        "contract.cc",
        "cut.cc",
    ],
    hdrs = [
        "contract.h",
        "cut.h",
        "monoids.h",
    ],
    deps = ["//gpu/array"],
    alwayslink = True,
)

cc_library(
    name = "op",
    hdrs = ["op.h"],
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
