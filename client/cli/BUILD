cc_binary(
    name = "gpulane",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    visibility = ["//visibility:public"],
    deps = [
        "//base:heap",
        "//base:version",
        "//client",
        "//client:private_daemon",
        "//client/formats",
    ],
)
