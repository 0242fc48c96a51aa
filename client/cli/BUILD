cc_library(
    name = "cli",
    srcs = glob(
        ["*.cc"],
        exclude = ["main.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//tests/fuzz:__pkg__"],
    deps = [
        "//base:flag_parsing",
        "//base:suggestion",
        "//base:token",
        "//base:version",
        "//client",
        "//client:private_daemon",
        "//client/formats",
    ],
)

cc_binary(
    name = "gpulane",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [":cli"],
)
