package(default_visibility = ["//gpu:users"])

OPERATIONS = [
    "cast",
    "convolve",
    "increment",
    "reduce",
    "sort",
]

cc_library(
    name = "contract",
    srcs = ["cut.cc"],
    hdrs = [
        "contract.h",
        "cut.h",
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
