cc_binary(
    name = "gpulane",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    visibility = ["//visibility:public"],
    deps = [
        "//base:version",
        "//client",
        "//client:private_daemon",
        "//client/formats",
    ],
)
