# What the operations that slide a window over an array share.
cc_library(
    name = "window",
    srcs = glob(
        ["*.cc"],
        allow_empty = True,
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//gpu/ops:__subpackages__"],
    deps = ["//gpu/ops:contract"],
    alwayslink = True,
)
