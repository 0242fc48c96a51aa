cc_library(
    name = "formats",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkopts = ["-liconv"],
    visibility = [
        "//client:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//client:array",
        "@env//:png",
        "@env//:sndfile",
    ],
)
