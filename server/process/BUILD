# The daemon's process: its flags, listeners, start and end.
cc_library(
    name = "process",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//server:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:byte_size",
        "//base:clock",
        "//base:descriptor",
        "//base:flag_parsing",
        "//base:lines",
        "//base:loopback",
        "//base:mutex",
        "//base:quote",
        "//base:small_file",
        "//base:status_macros",
        "//base:version",
        "//gpu/device:discovery",
        "//gpu/schedule",
        "//server/rpc",
        "//server/rpc/handlers",
        "@env//:grpc",
    ],
)
