# What an operation builds on to carry a state through a flow.
cc_library(
    name = "carry",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//gpu/flow:__pkg__",
        "//gpu/ops:__subpackages__",
    ],
    deps = [
        "//gpu/ops/splice",
        "//gpu/ops/transform",
    ],
    alwayslink = True,
)
