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
        "//base:descriptor",
        "//base:suggestion",
        "//client:array",
        "@env//:jpeg",
        "@env//:png",
        "@env//:sndfile",
        "@env//:tiff",
        "@env//:zlib",
    ],
)
