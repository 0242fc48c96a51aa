# Regions in a GPU's memory, which this process maps through CUDA's driver.
cc_library(
    name = "device",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//client:__pkg__"],
    deps = [
        "//base:status_macros",
        "//client:array",
        "//client/rpc",
    ],
)
