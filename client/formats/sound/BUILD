# Sound files.
cc_library(
    name = "sound",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//client/cli:__subpackages__",
        "//client/formats:__pkg__",
        "//client/formats/array:__pkg__",
    ],
    deps = [
        "//base:mutex",
        "//base:status_macros",
        "//client:array",
        "//client/formats:dataset",
        "//client/formats:read_options",
        "@env//:sndfile",
    ],
)
