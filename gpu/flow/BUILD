cc_library(
    name = "flow",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//gpu:users"],
    deps = [
        "//base:byte_size",
        "//base:quote",
        "//gpu/runtime",
    ],
    alwayslink = True,
)
